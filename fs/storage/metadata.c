#include <fcntl.h>
#include <unistd.h>

#include "landfall/util/error.h"
#include "storage.h"

static int mode_apply(int fd, const char *name, mode_t mode) {
    struct stat status;

    if (fstatat(fd, name, &status, AT_SYMLINK_NOFOLLOW | AT_EMPTY_PATH) < 0)
        return error_from_errno();
    if (S_ISLNK(status.st_mode))
        return 0;

    /* Modes grant nothing, so they must not lock an unprivileged daemon out of a folder either. */
    mode &= ACCESSPERMS;
    if (S_ISDIR(status.st_mode) && geteuid() != 0)
        mode |= S_IRWXU;

    int r = *name ? fchmodat(fd, name, mode, AT_SYMLINK_NOFOLLOW) : fchmod(fd, mode);
    return r < 0 ? error_from_errno() : 0;
}

int metadata_apply(int fd, const char *name, const Metadata *metadata) {
    const struct timespec *times = metadata->times;

    if ((metadata->uid != (uid_t)-1 || metadata->gid != (gid_t)-1) &&
        fchownat(fd, name, metadata->uid, metadata->gid, AT_SYMLINK_NOFOLLOW | AT_EMPTY_PATH) < 0 &&
        errno != EPERM && errno != EINVAL)
        return error_from_errno();

    if (times[0].tv_nsec != UTIME_OMIT || times[1].tv_nsec != UTIME_OMIT) {
        int r = *name ? utimensat(fd, name, times, AT_SYMLINK_NOFOLLOW) : futimens(fd, times);
        if (r < 0)
            return error_from_errno();
    }
    return metadata->mode == MODE_UNCHANGED ? 0 : mode_apply(fd, name, metadata->mode);
}
