/* Where a file's contents are, and letting the local ones go once the bucket has them. */

#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/file.h>

#include "bucket-private.h"
#include "landfall/util/cleanup.h"
#include "landfall/util/crash-point.h"
#include "landfall/util/error.h"

CopyName copy_name(uint64_t inode) {
    CopyName name;

    (void)snprintf(name.text, sizeof(name.text), "%" PRIu64, inode);
    return name;
}

bool bucket_has_copy(const Bucket *bucket, uint64_t inode) {
    return faccessat(bucket->copies_fd, copy_name(inode).text, F_OK, 0) == 0;
}

/* The lock is against bucket_close(). */
static int copies_reopen(Bucket *bucket) {
    MUTEX_GUARD(&bucket->lock);

    return fcntl(bucket->copies_fd, F_DUPFD_CLOEXEC, 0);
}

int bucket_sync(Bucket *bucket) {
    auto_fd int fd = copies_reopen(bucket);

    if (fd < 0)
        return errno == EBADF ? 0 : error_from_errno();
    return fsync(fd) < 0 ? error_from_errno() : 0;
}

/* Leaves `object` empty if the file is local. */
static int file_find_object(Bucket *bucket, const char *path, int fd, S3Object *object) {
    g_auto(KnownObject) known = {0};
    struct stat status;

    if (fstat(fd, &status) < 0)
        return error_from_errno();
    if (status.st_size == 0 || bucket_has_copy(bucket, status.st_ino))
        return 0;

    int r = journal_trace_object(bucket->journal, bucket->id, path, &known, NULL);
    if (r < 0)
        return r;
    if (known.id == 0 || known.size != status.st_size) {
        bucket_doubt(bucket, path);
        return -ESTALE;
    }
    *object = bucket_object(bucket, &known);
    return 0;
}

int bucket_connect(Bucket *bucket, const char *path, Contents *contents) {
    g_auto(S3Object) object = {0};

    int r = file_find_object(bucket, path, contents->fd, &object);
    if (object.key)
        contents->remote = remote_open(bucket->readers, &object);
    return r;
}

static int index_open_regular(Bucket *bucket, const char *path, S3Object *object) {
    VOLUME_GUARD(bucket->volume);
    struct stat status;

    int r = volume_storage(bucket->volume, stat, path, &status);
    if (r < 0 || !S_ISREG(status.st_mode))
        return -ENOENT;
    auto_fd int fd = volume_storage(bucket->volume, open, path, O_RDONLY);
    if (fd < 0)
        return fd;

    /* No node tells of this descriptor, so a lock keeps the contents for it. */
    if (flock(fd, LOCK_SH | LOCK_NB) < 0)
        return error_from_errno();
    r = file_find_object(bucket, path, fd, object);
    return r < 0 ? r : g_steal_fd(&fd);
}

int bucket_open_whole(Bucket *bucket, const char *path, int *fd, GError **error) {
    g_auto(S3Object) object = {0};

    int r = index_open_regular(bucket, path, &object);
    if (r < 0)
        return error_set_errno(error, r, "cannot open %s%s", bucket->volume->prefix, path);
    if (object.key) {
        fd_clear(&r);
        r = s3_download(bucket->client, &object, bucket->folder_fd, error);
    }
    if (r == -ESTALE || r == -ENOENT)
        bucket_doubt(bucket, path);
    if (r < 0) {
        g_prefix_error(error, "cannot read %s%s: ", bucket->volume->prefix, path);
        return r;
    }
    *fd = r;
    return 0;
}

/* In place, so that the file keeps its inode number. False if it is being read. */
static bool copy_hollow_out(Bucket *bucket, const char *name, const struct stat *status) {
    auto_fd int fd = bucket->copies->ops->open(bucket->copies, name, O_RDWR);

    if (fd < 0 || flock(fd, LOCK_EX | LOCK_NB) < 0 || unlinkat(bucket->copies_fd, name, 0) < 0)
        return false;
    crash_point("copy-unlinked");
    if (fallocate(fd, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, 0,
                  status->st_size + status->st_blksize) < 0 &&
        ftruncate(fd, 0) == 0)
        (void)!ftruncate(fd, status->st_size);
    (void)futimens(fd, (struct timespec[]){status->st_atim, status->st_mtim});
    return true;
}

typedef enum {
    COPY_SETTLED, /* gone, or in the care of an upload */
    COPY_IN_USE,
    COPY_UNACCOUNTED, /* it has a name, yet is neither in the bucket nor on its way there */
} CopyFate;

static CopyFate copy_try_release(Bucket *bucket, uint64_t inode) {
    const Node *node = g_hash_table_lookup(bucket->volume->by_inode, &inode);
    CopyName name = copy_name(inode);
    g_auto(KnownObject) known = {0};
    struct stat status;
    bool needed = false;

    if (fstatat(bucket->copies_fd, name.text, &status, 0) < 0)
        return COPY_SETTLED;
    if (journal_inode_has_upload(bucket->journal, bucket->id, inode, &needed, NULL) < 0)
        return COPY_IN_USE;
    if (needed)
        return COPY_SETTLED;
    if (status.st_nlink == 1)
        return unlinkat(bucket->copies_fd, name.text, 0) < 0 ? COPY_IN_USE : COPY_SETTLED;

    if ((node && node->contents) ||
        journal_find_object_of_inode(bucket->journal, bucket->id, inode, &known, NULL) < 0)
        return COPY_IN_USE;
    if (known.id == 0)
        return COPY_UNACCOUNTED;
    return copy_hollow_out(bucket, name.text, &status) ? COPY_SETTLED : COPY_IN_USE;
}

void bucket_release_copy(Bucket *bucket, uint64_t inode) {
    if (copy_try_release(bucket, inode) != COPY_SETTLED)
        g_hash_table_add(bucket->lingering, g_memdup2(&inode, sizeof(inode)));
}

static gboolean lingering_released(gpointer inode, gpointer same, gpointer bucket) {
    return copy_try_release(bucket, *(uint64_t *)inode) == COPY_SETTLED;
}

void bucket_release_lingering(Bucket *bucket) {
    g_hash_table_foreach_remove(bucket->lingering, lingering_released, bucket);
}

/* A power loss can take a file's upload from the journal, and leave the file. */
static void copy_rescue(Bucket *bucket, const char *name) {
    Staging *staging = &bucket->volume->volumes->staging;
    g_autofree char *file =
        g_strdup_printf("%" PRId64 "-%" PRId64 "-%s", staging->epoch, bucket->id, name);

    if (renameat(bucket->copies_fd, name, staging->fd, file) == 0)
        staging_keep(staging, bucket->journal, file, NULL, "the daemon stopped before its upload");
}

void bucket_sweep_copies(Bucket *bucket) {
    g_autoptr(GArray) listing = listing_new();

    (void)bucket->copies->ops->list(bucket->copies, "", listing);
    for (guint i = 0; i < listing->len; i++) {
        const char *name = g_array_index(listing, ListedName, i).name;
        uint64_t inode = g_ascii_strtoull(name, NULL, 10);

        if (copy_try_release(bucket, inode) == COPY_UNACCOUNTED)
            copy_rescue(bucket, name);
        else
            bucket_release_copy(bucket, inode);
    }
}
