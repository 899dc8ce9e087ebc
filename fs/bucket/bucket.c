/* A Bucket's life, and the calls about all of them. */

#include "bucket-private.h"
#include "landfall/util/cleanup.h"
#include "landfall/util/error.h"
#include "landfall/util/log.h"
#include "landfall/util/text.h"

static void on_read_failure(void *data, const char *key, const GError *error) {
    Bucket *bucket = data;
    const char *path = key + strlen(bucket->key_prefix);

    volumes_log_refusal(bucket->volume->volumes, "error: cannot read %s%s: %s",
                        bucket->volume->prefix, path, error->message);
    if (error->code == ESTALE || error->code == ENOENT)
        bucket_doubt(bucket, path);
}

int bucket_new(Volume *volume, const Placement *placement, GError **error) {
    const Url *url = &placement->url;
    BucketRecord record = {0};
    struct stat status;

    int r = journal_find_bucket(volume->volumes->journal, url->text, &record, error);
    if (r < 0)
        return r;

    Bucket *bucket = g_new(Bucket, 1);
    *bucket = (Bucket){
        .folder_fd = -1,
        .copies_fd = -1,
        .volume = volume,
        .journal = volume->volumes->journal,
        .id = record.id,
        .first_seen_ms = record.first_seen_ms,
        .listed = record.listed,
        .url = g_strdup(url->text),
        .key_prefix = g_strconcat(url->path, *url->path ? "/" : "", NULL),
        .client = s3_client_new(placement->location),
        .looks = g_ptr_array_new(),
        .lingering = g_hash_table_new_full(g_int64_hash, g_int64_equal, g_free, NULL),
        .lock = PTHREAD_MUTEX_INITIALIZER,
        .changed = PTHREAD_COND_INITIALIZER,
        .doubts = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL),
    };
    bucket->readers = readers_new(bucket->client, on_read_failure, bucket);
    volume->bucket = bucket;
    volume->storage = &bucket->storage;
    r = index_open(bucket, error);
    if (r < 0)
        return r;
    r = volume_storage(volume, stat, "", &status);
    if (r < 0)
        return error_set_errno(error, r, "cannot read the index of %s", url->text);
    volume->root = node_new(volume, &status);
    return 0;
}

/* Whether the caller is to join the uploader. */
static bool bucket_tell_stop(Bucket *bucket) {
    MUTEX_GUARD(&bucket->lock);
    bool running = bucket->started && !bucket->stopped;

    bucket->stopped = true;
    pthread_cond_broadcast(&bucket->changed);
    return running;
}

void bucket_stop(Bucket *bucket) {
    bool running = bucket_tell_stop(bucket);

    if (bucket->client)
        s3_client_cancel(bucket->client);
    readers_stop(bucket->readers);
    if (running)
        pthread_join(bucket->uploader, NULL);
}

void bucket_close(Bucket *bucket) {
    directory_storage_close(bucket->files);
    directory_storage_close(bucket->copies);
    g_clear_pointer(&bucket->client, s3_client_free);
    fd_clear(&bucket->folder_fd);

    MUTEX_GUARD(&bucket->lock);
    fd_clear(&bucket->copies_fd);
}

void bucket_free(Bucket *bucket) {
    if (bucket->files)
        bucket->files->ops->free(bucket->files);
    if (bucket->copies)
        bucket->copies->ops->free(bucket->copies);
    fd_clear(&bucket->folder_fd);
    fd_clear(&bucket->copies_fd);
    readers_free(bucket->readers);
    s3_client_free(bucket->client);
    g_ptr_array_unref(bucket->looks);
    g_hash_table_unref(bucket->lingering);
    g_hash_table_unref(bucket->doubts);
    g_free(bucket->problem);
    g_free(bucket->key_prefix);
    g_free(bucket->url);
    g_free(bucket);
}

void bucket_claim(const Bucket *bucket, Intent *intent) {
    if (intent->event.type == EVENT_DISCARDED)
        return;
    intent->bucket = bucket->id;
    intent->below_at = strlen(bucket->volume->prefix);
}

void volume_note_origin(Volume *volume, Intent *intent, const char *old_path) {
    if (volume->bucket && !bucket_has_copy(volume->bucket, intent->inode))
        intent->source = g_strdup(old_path);
}

void bucket_wake(Bucket *bucket) {
    MUTEX_GUARD(&bucket->lock);

    bucket->woken = true;
    pthread_cond_broadcast(&bucket->changed);
}

static GList *volumes_buckets(Volumes *volumes) {
    g_autoptr(GList) all = volumes_in_use(volumes);
    GList *buckets = NULL;

    for (const GList *item = all; item; item = item->next)
        if (((Volume *)item->data)->bucket)
            buckets = g_list_prepend(buckets, ((Volume *)item->data)->bucket);
    return buckets;
}

/* A url that has gone to another volume takes its index and its uploads along. */
static void volumes_retire_former(Volumes *volumes, const Bucket *heir) {
    g_autoptr(GList) buckets = volumes_buckets(volumes);

    for (const GList *item = buckets; item; item = item->next) {
        const Bucket *bucket = item->data;

        if (bucket != heir && bucket->id == heir->id)
            volumes_retire(volumes, bucket->volume);
    }
}

int volumes_find_bucket(Volumes *volumes, const Placement *placement, Bucket **bucket,
                        GError **error) {
    g_auto(VolumePath) path = {0};
    Volume *volume = NULL;

    int r = volume_path_parse_name(placement->full_name, &path, error);
    if (r >= 0)
        r = volumes_get(volumes, &path, &volume, error);
    if (r < 0)
        return r;
    if (!volume->bucket || !g_str_equal(volume->bucket->url, placement->url.text))
        return error_set(error, ESTALE, "the volume %s has just moved", placement->full_name);
    *bucket = volume->bucket;
    return 0;
}

void volumes_follow_buckets(Volumes *volumes) {
    g_autoptr(Policy) policy = authority_policy(volumes->authority);
    g_autoptr(GPtrArray) placements = policy_external_volumes(policy);

    for (guint i = 0; i < placements->len; i++) {
        const Placement *placement = placements->pdata[i];
        g_autoptr(GError) error = NULL;
        Bucket *bucket = NULL;

        if (placement->location->folder)
            continue;
        int r = volumes_find_bucket(volumes, placement, &bucket, &error);
        if (r >= 0) {
            volumes_retire_former(volumes, bucket);
            s3_client_configure(bucket->client, placement->location);
            r = uploader_start(bucket, &error);
        }
        if (r < 0)
            log_error("volume %s: %s", placement->full_name, error->message);
    }
}

void volumes_stop_buckets(Volumes *volumes) {
    g_autoptr(GList) buckets = volumes_buckets(volumes);

    for (const GList *item = buckets; item; item = item->next)
        bucket_stop(item->data);
}

/* False if it is still busy. */
static bool bucket_await(Bucket *bucket, UploadsAwaited which, int64_t deadline_ms) {
    MUTEX_GUARD(&bucket->lock);
    bool in_time = true;

    /* A rest of its own is for a temporary name, which is not to be held back now. */
    bucket->awaited++;
    bucket->woken |= !bucket->idle;
    pthread_cond_broadcast(&bucket->changed);
    while (bucket->started && !bucket->stopped && (bucket->woken || !bucket->idle) &&
           !(which == UPLOADS_WORKING && bucket->problem) &&
           (in_time = monotonic_ms() < deadline_ms))
        (void)condition_wait_until(&bucket->changed, &bucket->lock, deadline_ms);
    bucket->awaited--;
    return in_time;
}

static char *bucket_problem(Bucket *bucket) {
    MUTEX_GUARD(&bucket->lock);

    return g_strdup(bucket->problem);
}

int volumes_await_uploads(Volumes *volumes, UploadsAwaited which, int64_t deadline_ms,
                          GError **error) {
    g_autoptr(GList) buckets = volumes_buckets(volumes);

    for (const GList *item = buckets; item; item = item->next) {
        Bucket *bucket = item->data;
        g_auto(Upload) first = {0};

        if (bucket_await(bucket, which, deadline_ms))
            continue;
        g_autofree char *problem = bucket_problem(bucket);
        (void)journal_next_upload(bucket->journal, bucket->id, 0, &first, NULL);
        return error_set(error, ETIMEDOUT, "%s%s has not reached %s yet%s%s",
                         bucket->volume->prefix, first.event.path ?: "", bucket->url,
                         problem ? ": " : "", problem ?: "");
    }
    return 0;
}

static gint bucket_compare_url(gconstpointer bucket, gconstpointer url) {
    return g_strcmp0(((const Bucket *)bucket)->url, url);
}

int volumes_describe_uploads(Volumes *volumes, json_t **list, GError **error) {
    g_autoptr(GList) buckets = volumes_buckets(volumes);

    int r = journal_describe_uploads(volumes->journal, list, error);
    for (size_t i = 0; r >= 0 && i < json_array_size(*list); i++) {
        json_t *entry = json_array_get(*list, i);
        const char *url = json_string_value(json_object_get(entry, "url"));
        const GList *found = g_list_find_custom(buckets, url, bucket_compare_url);
        Bucket *bucket = found ? found->data : NULL;
        g_autofree char *problem =
            bucket ? bucket_problem(bucket)
                   : g_strdup("no volume has this storage_location any more; declare one");

        json_object_set_new(entry, "volume",
                            text_to_json(bucket ? bucket->volume->full_name : NULL));
        json_object_set_new(entry, "problem", text_to_json(problem));
    }
    return r;
}
