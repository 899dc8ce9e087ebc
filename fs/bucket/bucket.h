#pragma once

/*
 * A volume in S3, as the rest of fs/ sees it.
 *
 * Its Storage is an index in the state folder: a directory tree with a file for each object. So
 * lookups, listings, renames and publication are local, and work as on any volume. A file there is
 * one of two things:
 *
 *   local        It has its contents, and a second link, local/<inode>, which keeps them for the
 *                upload whatever becomes of its name. It is never written again once it is closed.
 *   placeholder  A hole of the object's size. The journal knows which object it stands for.
 *
 * What would be an event becomes an Upload in the journal instead. One thread makes these changes
 * to the bucket in order, journals each event, and turns the file into a placeholder. What others
 * do to the bucket is brought into the index by comparing it with the journal's objects.
 */

#include "landfall/buckets.h"
#include "landfall/files-view.h"
#include "landfall/locations.h"
#include "node.h"

/* Gives the volume its `bucket`, its `storage` and its `root`. Contacts nobody. */
int bucket_new(Volume *volume, const Placement *placement, GError **error);

/* Ends its uploads and its reads, for good. Hold no volume's lock. */
void bucket_stop(Bucket *bucket);

/* After bucket_stop(), and once the volume has no nodes. */
void bucket_free(Bucket *bucket);

/* The rest need the volume's lock. */

/* After bucket_stop(), for a retired volume: lets go of its descriptors and its connections. */
void bucket_close(Bucket *bucket);

/* Makes an intent's conclusion an upload. */
void bucket_claim(const Bucket *bucket, Intent *intent);

/* Tells an intent for a new name of a file, on any volume, what the old one is. */
void volume_note_origin(Volume *volume, Intent *intent, const char *old_path);

/* There may be something to upload, or a local file that is no longer open. */
void bucket_wake(Bucket *bucket);

/* Gives the contents of the file at `path` their `remote`, if it is a placeholder. */
int bucket_connect(Bucket *bucket, const char *path, Contents *contents);

/* 1 if the file at `path` has yet to reach the bucket, and so to have its event. */
int bucket_awaits_upload(Bucket *bucket, const char *path);

/* As FilesView's open(), for the file at `path`. Takes `fd`, which is that file in the index. */
int bucket_view_file(Bucket *bucket, const char *path, int fd, ViewFile **file);

/* Hides the second link, and the hole, which `tar --sparse` would take for the contents. */
void bucket_disguise(struct stat *status);

/* For a path that can be no key. They log why, and return the errno. */
int bucket_check_length(const Bucket *bucket, size_t length);
int bucket_refuse_name(const Bucket *bucket);

/* Logs that a closed file cannot be written again, and what to do. Returns the errno. */
int bucket_refuse_edit(const Node *node);

/* These two need no lock. The first is -ENOTCONN until the index has had all of the bucket. */
int bucket_check_listed(const Bucket *bucket, GError **error);
int bucket_sync(Bucket *bucket);
