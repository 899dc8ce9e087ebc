/* Comparing all of a volume's objects with the index. */

#include "landfall/util/error.h"
#include "landfall/util/log.h"
#include "look.h"

#define OBJECTS_AT_ONCE 1000

typedef struct {
    Look *look;
    GArray *seen; /* the ids of the known objects that it has met */
    GArray *news; /* S3Object, each with its path as its key */
} Listing;

static int listing_visit(const S3Object *object, void *data, GError **error) {
    Listing *listing = data;
    Look *look = listing->look;
    int64_t known_id = 0;
    const char *path = object->key + strlen(look->bucket->key_prefix);

    if (!key_path_can_be_file(path)) {
        /* A key that ends in a slash is how consoles make an empty folder. */
        if (!g_str_has_suffix(object->key, "/") && !look->left_out)
            look->left_out = g_strdup(path);
        return 0;
    }

    int r = look_compare(look, path, object, &known_id, error);
    if (r > 0 && bucket_takes_as_baseline(look->bucket, object)) {
        r = look_apply(look, path, object, error);
        if (r >= 0)
            r = look_compare(look, path, object, &known_id, error);
        r = MIN(r, 0);
    }
    if (known_id > 0)
        g_array_append_val(listing->seen, known_id);
    if (r > 0) {
        S3Object copy = {g_strdup(path), g_strdup(object->etag), object->size, object->modified_ms};
        g_array_append_val(listing->news, copy);
    }
    return MIN(r, 0);
}

static gint number_compare(gconstpointer a, gconstpointer b) {
    int64_t first = *(const int64_t *)a;
    int64_t second = *(const int64_t *)b;

    return (first > second) - (first < second);
}

static int listing_apply_removals(const Listing *listing, GError **error) {
    const Bucket *bucket = listing->look->bucket;
    g_autofree char *after = g_strdup("");

    g_array_sort(listing->seen, number_compare);
    for (;;) {
        g_autoptr(GArray) objects = NULL;

        int r = journal_read_objects(bucket->journal, bucket->id, after, OBJECTS_AT_ONCE, &objects,
                                     error);
        for (guint i = 0; r >= 0 && i < objects->len; i++) {
            const KnownObject *known = &g_array_index(objects, KnownObject, i);

            if (!g_array_binary_search(listing->seen, &known->id, number_compare, NULL))
                r = look_apply(listing->look, known->path, NULL, error);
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

    return number_compare(&first->modified_ms, &second->modified_ms)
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
    g_autoptr(GArray) seen = g_array_new(FALSE, FALSE, sizeof(int64_t));
    g_autoptr(GArray) news = g_array_new(FALSE, FALSE, sizeof(S3Object));
    Listing listing = {&look, seen, news};

    g_array_set_clear_func(news, (GDestroyNotify)s3_object_clear);

    /* Removals first, since a file may have made way for a folder. */
    int r = s3_list(client, bucket->key_prefix, NULL, listing_visit, &listing, error);
    if (r >= 0)
        r = listing_apply_removals(&listing, error);

    g_array_sort(news, news_compare);
    for (guint i = 0; r >= 0 && i < news->len; i++) {
        const S3Object *object = &g_array_index(news, S3Object, i);

        r = s3_client_pause(client, 0) ? look_apply(&look, object->key, object, error)
                                       : error_set(error, ECANCELED, "the daemon is stopping");
    }
    bucket_note_left_out(bucket, look.left_out);
    if (r >= 0 && !bucket->listed)
        r = journal_note_bucket_listed(bucket->journal, bucket->id, error);
    if (r >= 0)
        bucket->listed = bucket->followed = true;
    return r;
}
