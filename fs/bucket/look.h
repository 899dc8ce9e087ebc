#pragma once

/*
 * Bringing into the index what others have done to the bucket. An object that the journal knows
 * already is no news, which is all there is to telling the echo of an upload from a change.
 *
 * A path is left alone while this host is changing it, or if it did so since the bucket was asked.
 * It becomes a doubt instead, and is examined again afterwards.
 */

#include "bucket-private.h"

/* One question to the bucket, from before it is asked until its answer is in the index. */
typedef struct {
    Bucket *bucket;
    EventVia via;
    GHashTable *touched; /* a set of paths, under the volume's lock */
    char *left_out;      /* one key that can be no file */
} Look;

/* All of these take the volume's lock. They fail with -ESTALE once the volume is retired. */
Look look_begin(Bucket *bucket, EventVia via);
void look_end(Look *look);

/* 1 if the index does not have `object` at `path`. `known_id` is that of what it has, or 0. */
int look_compare(Look *look, const char *path, const S3Object *object, int64_t *known_id,
                 GError **error);

/* The bucket had `object` at `path`, or nothing if it is NULL. */
int look_apply(Look *look, const char *path, const S3Object *object, GError **error);

/* 1 if this host is changing the path. */
int bucket_path_is_busy(Bucket *bucket, const char *path, GError **error);

/* What was there before the volume was first seen has no event. */
static inline bool bucket_takes_as_baseline(const Bucket *bucket, const S3Object *object) {
    return object && !bucket->listed && object->modified_ms < bucket->first_seen_ms;
}

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Look, look_end)
