/* The paths at which the index may differ from the bucket, and which are to be examined again. */

#include "landfall/util/cleanup.h"
#include "look.h"

void bucket_doubt(Bucket *bucket, const char *path) {
    MUTEX_GUARD(&bucket->lock);

    g_hash_table_add(bucket->doubts, g_strdup(path));
    bucket->woken = true;
    pthread_cond_broadcast(&bucket->changed);
}

static GList *doubts_copy(Bucket *bucket) {
    MUTEX_GUARD(&bucket->lock);
    g_autoptr(GList) paths = g_hash_table_get_keys(bucket->doubts);

    return g_list_copy_deep(paths, (GCopyFunc)(void (*)(void))g_strdup, NULL);
}

static int doubt_resolve(Bucket *bucket, const char *path, GError **error) {
    int r = bucket_path_is_busy(bucket, path, error);
    if (r != 0)
        return MIN(r, 0);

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
