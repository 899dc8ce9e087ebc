#pragma once

/*
 * Reading the objects of one volume. A read that finds its bytes in memory is answered at once, and
 * any other later, by the thread that fetches them: no thread of the mount ever waits for a bucket.
 * Every request names the object's ETag, so a reader gets one version or an error. Thread-safe.
 */

#include "landfall/volume-ops.h"
#include "s3/s3.h"

typedef struct Readers Readers;

/* One version of one object, while it is open. */
typedef struct Remote Remote;

/* Hears, with no lock held, why an object could not be read. */
typedef void (*ReadFailure)(void *data, const char *key, const GError *error);

/* Starts no thread until something is read. */
Readers *readers_new(S3Client *client, ReadFailure on_failure, void *data);

/* Once the client is cancelled: returns when every read is answered. Later ones fail at once. */
void readers_stop(Readers *readers);

/* After readers_stop(), and the last remote_close(). */
void readers_free(Readers *readers);

/* Sends the readers of `from` to `to`, which has the same contents. */
void readers_redirect(Readers *readers, const S3Object *from, const S3Object *to);

Remote *remote_open(Readers *readers, const S3Object *object);

/* No read may be waiting. */
void remote_close(Remote *remote);

/* As handle_read_later(). -ESTALE if the bucket no longer has this version. */
void remote_read_later(Remote *remote, void *buffer, size_t size, off_t offset, ReadDone done,
                       void *data);
ssize_t remote_read(Remote *remote, void *buffer, size_t size, off_t offset);

/* For a Remote with one reader. -EAGAIN if the bytes take longer; they are still fetched. */
ssize_t remote_read_within(Remote *remote, void *buffer, size_t size, off_t offset,
                           int64_t patience_ms);
