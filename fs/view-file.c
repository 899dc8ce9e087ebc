#include "view-file.h"

#include <stdint.h>
#include <sys/stat.h>

#include "landfall/util/cleanup.h"
#include "landfall/util/error.h"

#define PATIENCE_MS 100

typedef struct {
    ViewFile file;
    int fd;
    Remote *remote;
    void *owner;
    GDestroyNotify release;
} OpenFile;

static ssize_t open_file_read(ViewFile *file, void *buffer, size_t size, off_t offset) {
    const OpenFile *own = (OpenFile *)file;

    if (own->remote) {
        ssize_t r = remote_read_within(own->remote, buffer, size, offset, PATIENCE_MS);

        /* A version that has left the bucket is no fault of the file either: its event follows. */
        return r < 0 && r != -EAGAIN ? -ENOTCONN : r;
    }
    ssize_t length = TEMP_FAILURE_RETRY(pread(own->fd, buffer, size, offset));
    return length < 0 ? error_from_errno() : length;
}

static void open_file_close(ViewFile *file) {
    g_autofree OpenFile *own = (OpenFile *)file;

    g_clear_pointer(&own->remote, remote_close);
    fd_clear(&own->fd);
    if (own->release)
        own->release(own->owner);
}

ViewFile *view_file_of_remote(Remote *remote, const FileVersion *version) {
    OpenFile *own = g_new(OpenFile, 1);

    *own = (OpenFile){{*version, open_file_read, open_file_close}, -1, remote};
    return &own->file;
}

int view_file_of_fd(int fd, Remote *remote, ViewFile **ret_file) {
    g_autoptr(ViewFile) file = view_file_of_remote(remote, &(FileVersion){0});
    FileVersion *version = &file->version;
    struct stat status;

    ((OpenFile *)file)->fd = fd;
    if (fstat(fd, &status) < 0)
        return error_from_errno();

    /* A file's time is whatever its owner likes, and 64 bits of nanoseconds end in 2262. */
    int64_t seconds = CLAMP(status.st_mtim.tv_sec, 0, INT64_MAX / 1000000000 - 1);
    version->size = status.st_size;
    version->modified_ns = seconds * 1000000000 + status.st_mtim.tv_nsec;
    (void)g_snprintf(version->tag, sizeof(version->tag), "%ju:%ju", (uintmax_t)status.st_dev,
                     (uintmax_t)status.st_ino);
    *ret_file = g_steal_pointer(&file);
    return 0;
}

void view_file_hold(ViewFile *file, void *owner, GDestroyNotify release) {
    ((OpenFile *)file)->owner = owner;
    ((OpenFile *)file)->release = release;
}
