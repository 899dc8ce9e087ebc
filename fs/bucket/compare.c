/*
 * Bringing into the index what others have done to the bucket. An object that the journal knows
 * already is no news, which is all there is to telling the echo of an upload from a change.
 *
 * A path is left alone while this host is changing it, or if it did so since the bucket was asked.
 * It becomes a doubt instead, and is examined again afterwards.
 */

#include <limits.h>

#include "bucket-private.h"
#include "change.h"
#include "landfall/util/cleanup.h"
#include "landfall/util/crash-point.h"
#include "landfall/util/error.h"
#include "landfall/util/log.h"
#include "temporary.h"

#define OBJECTS_AT_ONCE 1000

/* One question to the bucket, from before it is asked until its answer is in the index. */
typedef struct {
    Bucket *bucket;
    EventVia via;
    GHashTable *touched; /* a set of paths, under the volume's lock */

    GArray *seen;   /* the ids of the known objects that a listing has met */
    GArray *news;   /* S3Object */
    char *left_out; /* one key that can be no file */
} Look;

/* What this host has at a path. */
typedef struct {
    KnownObject known;
    bool has_file;
    uint64_t inode;
    bool busy;
} Ours;

static void ours_clear(Ours *ours) {
    known_object_clear(&ours->known);
}

static Look look_begin(Bucket *bucket, EventVia via) {
    VOLUME_GUARD(bucket->volume);
    Look look = {
        .bucket = bucket,
        .via = via,
        .touched = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL),
        .seen = g_array_new(FALSE, FALSE, sizeof(int64_t)),
        .news = g_array_new(FALSE, FALSE, sizeof(S3Object)),
    };

    g_array_set_clear_func(look.news, (GDestroyNotify)s3_object_clear);
    g_ptr_array_add(bucket->looks, look.touched);
    return look;
}

static void look_end(Look *look) {
    VOLUME_GUARD(look->bucket->volume);

    g_ptr_array_remove_fast(look->bucket->looks, look->touched);
    g_hash_table_unref(look->touched);
    g_array_unref(look->seen);
    g_array_unref(look->news);
    g_free(look->left_out);
}

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Look, look_end)
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Ours, ours_clear)

void bucket_touch(Bucket *bucket, const char *path) {
    for (guint i = 0; i < bucket->looks->len; i++)
        g_hash_table_add(bucket->looks->pdata[i], g_strdup(path));
}

void bucket_doubt(Bucket *bucket, const char *path) {
    MUTEX_GUARD(&bucket->lock);

    g_hash_table_add(bucket->doubts, g_strdup(path));
    bucket->woken = true;
    pthread_cond_broadcast(&bucket->changed);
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

    int r = volume_storage(bucket->volume, stat, path, &status);
    if (r < 0 && r != -ENOENT && r != -ENOTDIR)
        return error_set_errno(error, r, "cannot read the index of %s", bucket->url);
    ours->has_file = r >= 0 && S_ISREG(status.st_mode);
    ours->inode = ours->has_file ? status.st_ino : 0;

    r = journal_path_has_upload(bucket->journal, bucket->id, path, &ours->busy, error);
    if (r < 0)
        return r;
    ours->busy |= ours->has_file && name_being_written(bucket->volume, path, ours->inode);
    return journal_find_object(bucket->journal, bucket->id, path, &ours->known, error);
}

static bool ours_is_known(const Ours *ours, const S3Object *object) {
    return g_strcmp0(ours->known.etag, object ? object->etag : NULL) == 0;
}

static bool ours_agrees(const Ours *ours, const S3Object *object) {
    return ours_is_known(ours, object) && ours->inode == ours->known.inode;
}

static bool bucket_takes_as_baseline(const Bucket *bucket, const S3Object *object) {
    return object && !bucket->listed && object->modified_ms < bucket->first_seen_ms;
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

/* The bucket had `object` at `path`, or nothing if it is NULL. */
static int look_apply(Look *look, const char *path, const S3Object *object, GError **error) {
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

static int path_is_busy(Bucket *bucket, const char *path, bool *busy, GError **error) {
    VOLUME_GUARD(bucket->volume);
    g_auto(Ours) ours = {0};

    int r = ours_read(&ours, bucket, path, error);
    *busy = ours.busy;
    return r;
}

static GList *doubts_copy(Bucket *bucket) {
    MUTEX_GUARD(&bucket->lock);
    g_autoptr(GList) paths = g_hash_table_get_keys(bucket->doubts);

    return g_list_copy_deep(paths, (GCopyFunc)(void (*)(void))g_strdup, NULL);
}

static int doubt_resolve(Bucket *bucket, const char *path, GError **error) {
    bool busy = false;

    int r = path_is_busy(bucket, path, &busy, error);
    if (r < 0 || busy)
        return r;

    pthread_mutex_lock(&bucket->lock);
    g_hash_table_remove(bucket->doubts, path);
    pthread_mutex_unlock(&bucket->lock);
    r = bucket_examine(bucket, bucket->client, path, VIA_LISTING, error);
    if (r < 0)
        bucket_doubt(bucket, path);
    return r;
}

int bucket_resolve_doubts(Bucket *bucket, GError **error) {
    GList *paths = doubts_copy(bucket);
    int r = 0;

    for (const GList *item = paths; item && r >= 0; item = item->next)
        r = doubt_resolve(bucket, item->data, error);
    g_list_free_full(paths, g_free);
    return r;
}

/* Notes that it was seen. 1 if the index differs. */
static int look_note(Look *look, const char *path, const S3Object *object, GError **error) {
    VOLUME_GUARD(look->bucket->volume);
    g_auto(Ours) ours = {0};

    int r = ours_read(&ours, look->bucket, path, error);
    if (ours.known.id > 0)
        g_array_append_val(look->seen, ours.known.id);
    return r < 0 ? r : !ours_agrees(&ours, object);
}

static int look_visit(const S3Object *object, void *data, GError **error) {
    Look *look = data;
    const char *path = object->key + strlen(look->bucket->key_prefix);

    if (!key_path_can_be_file(path)) {
        /* A key that ends in a slash is how consoles make an empty folder. */
        if (!g_str_has_suffix(object->key, "/") && !look->left_out)
            look->left_out = g_strdup(path);
        return 0;
    }

    int r = look_note(look, path, object, error);
    if (r > 0 && bucket_takes_as_baseline(look->bucket, object)) {
        r = look_apply(look, path, object, error);
        return r < 0 ? r : MIN(look_note(look, path, object, error), 0);
    }
    if (r > 0) {
        S3Object copy = {g_strdup(path), g_strdup(object->etag), object->size, object->modified_ms};
        g_array_append_val(look->news, copy);
    }
    return MIN(r, 0);
}

static gint id_compare(gconstpointer a, gconstpointer b) {
    int64_t first = *(const int64_t *)a;
    int64_t second = *(const int64_t *)b;

    return (first > second) - (first < second);
}

static int look_apply_removals(Look *look, GError **error) {
    const Bucket *bucket = look->bucket;
    g_autofree char *after = g_strdup("");

    g_array_sort(look->seen, id_compare);
    for (;;) {
        g_autoptr(GArray) objects = NULL;

        int r = journal_read_objects(bucket->journal, bucket->id, after, OBJECTS_AT_ONCE, &objects,
                                     error);
        for (guint i = 0; r >= 0 && i < objects->len; i++) {
            const KnownObject *known = &g_array_index(objects, KnownObject, i);

            if (!g_array_binary_search(look->seen, &known->id, id_compare, NULL))
                r = look_apply(look, known->path, NULL, error);
        }
        if (r < 0 || objects->len < OBJECTS_AT_ONCE)
            return r;
        g_free(after);
        after = g_strdup(g_array_index(objects, KnownObject, objects->len - 1).path);
    }
}

static bool looks_like_marker(const char *path) {
    return *path == '_' || strstr(path, "/_");
}

/* As they were written, and where the bucket's clock is too coarse to tell, _SUCCESS last. */
static gint news_compare(gconstpointer a, gconstpointer b) {
    const S3Object *first = a;
    const S3Object *second = b;

    return id_compare(&first->modified_ms, &second->modified_ms)
               ?: looks_like_marker(first->key) - looks_like_marker(second->key);
}

static void bucket_note_left_out(Bucket *bucket, const char *path) {
    if (path && !atomic_exchange(&bucket->told_of_left_out, true))
        log_warning("%s/%s is left out of %s, and there may be more: its key can be no file's "
                    "path, or is both a file's and a folder's",
                    bucket->url, path, bucket->volume->full_name);
}

int bucket_reconcile(Bucket *bucket, S3Client *client, GError **error) {
    g_auto(Look) look = look_begin(bucket, VIA_LISTING);

    /* Removals first, since a file may have made way for a folder. */
    int r = s3_list(client, bucket->key_prefix, NULL, look_visit, &look, error);
    if (r >= 0)
        r = look_apply_removals(&look, error);

    g_array_sort(look.news, news_compare);
    for (guint i = 0; r >= 0 && i < look.news->len; i++) {
        const S3Object *object = &g_array_index(look.news, S3Object, i);

        r = s3_client_pause(client, 0) ? look_apply(&look, object->key, object, error)
                                       : error_set(error, ECANCELED, "the daemon is stopping");
    }
    bucket_note_left_out(bucket, look.left_out);
    if (r >= 0 && !bucket->listed)
        r = journal_note_bucket_listed(bucket->journal, bucket->id, error);
    if (r >= 0)
        bucket->listed = true;
    return r;
}
