/* A Bucket's life. */

#include "bucket-private.h"
#include "landfall/util/cleanup.h"
#include "landfall/util/error.h"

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
    if (bucket->started)
        bucket_mark_if_settled(bucket);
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
