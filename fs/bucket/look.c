#include "look.h"

#include <limits.h>

#include "change.h"
#include "landfall/util/cleanup.h"
#include "landfall/util/crash-point.h"
#include "landfall/util/error.h"
#include "temporary.h"

/* What this host has at a path. */
typedef struct {
    KnownObject known;
    bool has_file;
    uint64_t inode;
    int64_t size;
    bool busy;
} Ours;

static void ours_clear(Ours *ours) {
    known_object_clear(&ours->known);
}

Look look_begin(Bucket *bucket, EventVia via) {
    VOLUME_GUARD(bucket->volume);
    Look look = {
        .bucket = bucket,
        .via = via,
        .touched = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL),
    };

    g_ptr_array_add(bucket->looks, look.touched);
    return look;
}

void look_end(Look *look) {
    VOLUME_GUARD(look->bucket->volume);

    g_ptr_array_remove_fast(look->bucket->looks, look->touched);
    g_hash_table_unref(look->touched);
    g_free(look->left_out);
}

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Ours, ours_clear)

void bucket_touch(Bucket *bucket, const char *path) {
    for (guint i = 0; i < bucket->looks->len; i++)
        g_hash_table_add(bucket->looks->pdata[i], g_strdup(path));
}

Intent *bucket_event(Bucket *bucket, const Event *event) {
    Intent *intent = g_new0(Intent, 1);

    intent->event = *event;
    intent->event.path = g_strconcat(bucket->volume->prefix, event->path, NULL);
    intent->event.temporary_at = volume_temporary_at(bucket->volume, event->path);
    volumes_stamp(bucket->volume->volumes, intent);
    return intent;
}

bool key_path_can_be_file(const char *path) {
    g_auto(GStrv) names = g_strsplit(path, "/", -1);

    for (char **name = names; *name; name++)
        if (!**name || g_str_equal(*name, ".") || g_str_equal(*name, "..") ||
            strlen(*name) > NAME_MAX)
            return false;
    return *path && strlen(path) <= S3_MOST_KEY_BYTES && g_utf8_validate(path, -1, NULL);
}

static int ours_read(Ours *ours, Bucket *bucket, const char *path, GError **error) {
    struct stat status;

    /* Its index may be another volume's by now. */
    if (bucket->volume->retired)
        return error_set(error, ESTALE, "the volume %s has just moved", bucket->volume->full_name);

    int r = volume_storage(bucket->volume, stat, path, &status);
    if (r < 0 && r != -ENOENT && r != -ENOTDIR)
        return error_set_errno(error, r, "cannot read the index of %s", bucket->url);
    ours->has_file = r >= 0 && S_ISREG(status.st_mode);
    ours->inode = ours->has_file ? status.st_ino : 0;
    ours->size = ours->has_file ? status.st_size : 0;

    r = journal_path_has_upload(bucket->journal, bucket->id, path, &ours->busy, error);
    if (r < 0)
        return r;
    ours->busy |= ours->has_file && name_being_written(bucket->volume, path, ours->inode);
    return journal_find_object(bucket->journal, bucket->id, path, &ours->known, error);
}

static bool ours_is_known(const Ours *ours, const S3Object *object) {
    return g_strcmp0(ours->known.etag, object ? object->etag : NULL) == 0;
}

/* A crash or a power loss can leave the index with another file, or with one that is cut short. */
static bool ours_agrees(const Ours *ours, const S3Object *object) {
    return ours_is_known(ours, object) && ours->inode == ours->known.inode &&
           ours->size == ours->known.size;
}

/* The index first: if the journal does not follow, the next listing finds the same change. */
static int look_accept(Look *look, const char *path, const Ours *ours, const S3Object *object,
                       GError **error) {
    Bucket *bucket = look->bucket;
    KnownObject now = {0, (char *)path, object ? object->etag : NULL, object ? object->size : 0};
    Event event = {
        .type = !object          ? EVENT_DELETED
                : ours->known.id ? EVENT_MODIFIED
                                 : EVENT_CREATED,
        .via = look->via,
        .path = (char *)path,
        .size = object ? object->size : ours->known.size,
    };

    int r = object           ? index_place(bucket, path, object, &now.inode)
            : ours->has_file ? index_remove(bucket, path)
                             : 0;
    if (r == -EEXIST) {
        look->left_out = look->left_out ?: g_strdup(path);
        return 0;
    }
    if (r < 0)
        return error_set_errno(error, r, "cannot put %s in the index of %s", path, bucket->url);
    crash_point("index-changed");
    bucket_touch(bucket, path);
    g_hash_table_remove(look->touched, path);
    if (ours->has_file)
        bucket_release_copy(bucket, ours->inode);

    bool is_news = !ours_is_known(ours, object) && !bucket_takes_as_baseline(bucket, object);
    g_autoptr(Intent) intent = is_news ? bucket_event(bucket, &event) : NULL;
    return journal_set_object(bucket->journal, bucket->id, &now, intent, error);
}

int look_apply(Look *look, const char *path, const S3Object *object, GError **error) {
    VOLUME_GUARD(look->bucket->volume);
    g_auto(Ours) ours = {0};

    int r = ours_read(&ours, look->bucket, path, error);
    if (r < 0 || ours_agrees(&ours, object))
        return r;
    if (!ours.busy && !g_hash_table_contains(look->touched, path))
        return look_accept(look, path, &ours, object, error);
    if (!ours_is_known(&ours, object) || !ours.busy)
        bucket_doubt(look->bucket, path);
    return 0;
}

int bucket_examine(Bucket *bucket, S3Client *client, const char *path, EventVia via,
                   GError **error) {
    if (!key_path_can_be_file(path))
        return 0;

    g_auto(Look) look = look_begin(bucket, via);
    g_autofree char *key = bucket_key(bucket, path);
    g_autoptr(GError) failure = NULL;
    g_auto(S3Object) object = {0};

    int r = s3_stat(client, key, &object, &failure);
    if (r == -EINVAL)
        r = -ENOENT;
    if (r < 0 && r != -ENOENT)
        return error_set(error, r, "%s", failure->message);
    return look_apply(&look, path, r < 0 ? NULL : &object, error);
}

int bucket_path_is_busy(Bucket *bucket, const char *path, GError **error) {
    VOLUME_GUARD(bucket->volume);
    g_auto(Ours) ours = {0};

    int r = ours_read(&ours, bucket, path, error);
    return r < 0 ? r : ours.busy;
}

int look_compare(Look *look, const char *path, const S3Object *object, int64_t *known_id,
                 GError **error) {
    VOLUME_GUARD(look->bucket->volume);
    g_auto(Ours) ours = {0};

    int r = ours_read(&ours, look->bucket, path, error);
    *known_id = ours.known.id;
    return r < 0 ? r : !ours_agrees(&ours, object);
}
