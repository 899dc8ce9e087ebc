#include "reserve.h"

#include <fcntl.h>
#include <sys/stat.h>

#include "landfall/util/cleanup.h"
#include "landfall/util/error.h"

/* Small slices, because a writer that is filling the disk may take one before the journal does. */
#define SLICE_BYTES ((off_t)128 << 10)
#define FULL_BYTES (32 * SLICE_BYTES)
#define LOW_BYTES (FULL_BYTES / 2)

int reserve_init(Reserve *reserve, const char *path) {
    struct stat status;

    reserve->fd = open(path, O_RDWR | O_CREAT | O_CLOEXEC, 0600);
    if (reserve->fd < 0 || fstat(reserve->fd, &status) < 0)
        return error_from_errno();

    reserve->size = status.st_size - status.st_size % SLICE_BYTES;
    (void)reserve_refill(reserve);
    return 0;
}

void reserve_clear(Reserve *reserve) {
    fd_clear(&reserve->fd);
}

int reserve_refill(Reserve *reserve) {
    while (reserve->size < FULL_BYTES) {
        int r = posix_fallocate(reserve->fd, reserve->size, SLICE_BYTES);
        if (r != 0)
            return reserve->size < LOW_BYTES ? -r : 0;
        reserve->size += SLICE_BYTES;
    }
    return 0;
}

bool reserve_release(Reserve *reserve) {
    if (reserve->size == 0 || ftruncate(reserve->fd, reserve->size - SLICE_BYTES) < 0)
        return false;
    reserve->size -= SLICE_BYTES;
    return true;
}

bool reserve_is_full(const Reserve *reserve) {
    return reserve->size >= FULL_BYTES;
}
