#pragma once

/* The inside of a Bucket. bucket.h tells how it works. */

#include "bucket.h"
#include "landfall/bucket-records.h"
#include "readers.h"

/* Among the managed volumes, where no catalog's name has a dot. */
#define BUCKETS_FOLDER ".buckets"

struct Bucket {
    Storage storage; /* the index, as the volume uses it */
    Storage *files;  /* the tree behind that */
    Storage *copies; /* local/ */
    int folder_fd;   /* holds both */
    int copies_fd;

    Volume *volume;
    Journal *journal;
    int64_t id;
    int64_t first_seen_ms;
    atomic_bool listed;   /* ever */
    atomic_bool followed; /* listed since this daemon's policy has had it */
    atomic_bool told_of_left_out;
    char *url;
    char *key_prefix; /* "", or ends in a slash */
    S3Client *client;
    Readers *readers;

    /* Under the volume's lock. */
    GPtrArray *looks;      /* for each look at the bucket under way, the paths changed meanwhile */
    GHashTable *lingering; /* a set of the inodes that are uploaded and still local */
    bool swept;

    /* The uploader's own. */
    int64_t tried_id; /* of the one upload that may have reached the bucket unnoticed */
    int64_t tidied_ms;

    pthread_mutex_t lock; /* guards all below; nothing is locked after it */
    pthread_cond_t changed;
    pthread_t uploader;
    bool started;
    bool stopped;
    bool woken;
    bool idle;
    unsigned awaited;   /* by so many callers, who want no upload held back */
    char *problem;      /* why the last try failed, or NULL */
    GHashTable *doubts; /* a set of the paths that may differ in the bucket */
};

/* The name of a file in local/. */
typedef struct {
    char text[24];
} CopyName;

CopyName copy_name(uint64_t inode);

static inline char *bucket_key(const Bucket *bucket, const char *path) {
    return g_strconcat(bucket->key_prefix, path, NULL);
}

static inline S3Object bucket_object(const Bucket *bucket, const KnownObject *known) {
    return (S3Object){bucket_key(bucket, known->path), g_strdup(known->etag), known->size};
}

/* index.c. All but the first need the volume's lock. */
int index_open(Bucket *bucket, GError **error);

/* Puts a placeholder at `path`, with its folders. -EEXIST if a file and a folder would clash. */
int index_place(Bucket *bucket, const char *path, const S3Object *object, uint64_t *inode);

/* Removes a file, and the folders that it leaves empty. */
int index_remove(Bucket *bucket, const char *path);

/* copies.c, under the volume's lock. */
bool bucket_has_copy(const Bucket *bucket, uint64_t inode);

/* Lets a file's local contents go, now or once it is no longer open, if no upload needs them. */
void bucket_release_copy(Bucket *bucket, uint64_t inode);
void bucket_release_lingering(Bucket *bucket);

/* The same for all that an earlier daemon left. */
void bucket_sweep_copies(Bucket *bucket);

/* marks.c */
void bucket_mark_unsettled(const Bucket *bucket);
void bucket_mark_if_settled(const Bucket *bucket);
void bucket_mark_refused(const Bucket *bucket);

/* listing.c, look.c and doubts.c. The first three ask the bucket, so hold no lock. */
int bucket_reconcile(Bucket *bucket, S3Client *client, GError **error);
int bucket_examine(Bucket *bucket, S3Client *client, const char *path, EventVia via,
                   GError **error);
int bucket_resolve_doubts(Bucket *bucket, GError **error);

/* Not so for a key with "//" or "..", or with a name that is too long. */
bool key_path_can_be_file(const char *path);

/* Has the uploader examine a path, once this host is not changing it. */
void bucket_doubt(Bucket *bucket, const char *path);

/* Under the volume's lock: what the looks under way find at `path` may be out of date. */
void bucket_touch(Bucket *bucket, const char *path);

/* Under the volume's lock: an event whose path is relative, stamped and ready for the journal. */
Intent *bucket_event(Bucket *bucket, const Event *event);

/* transfer.c. Makes the change in the bucket and marks the upload as stored, or finishes it. */
int upload_transfer(Bucket *bucket, Upload *upload, GError **error);

/* uploader.c */
int uploader_start(Bucket *bucket, GError **error);

/* False if it is still busy at the deadline. */
bool uploader_await(Bucket *bucket, UploadsAwaited which, int64_t deadline_ms);

/* Why its last try failed, or NULL. */
char *uploader_problem(Bucket *bucket);

/* Removes an upload, with `event` unless that is NULL. Takes the volume's lock. */
int upload_finish(Bucket *bucket, const Upload *upload, const Event *event, const char *reason,
                  GError **error);

/* buckets.c. The bucket of a volume in S3. */
int volumes_find_bucket(Volumes *volumes, const Placement *placement, Bucket **bucket,
                        GError **error);
