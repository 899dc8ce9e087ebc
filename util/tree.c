#include "landfall/util/tree.h"

#include <dirent.h>
#include <fcntl.h>

#include "landfall/util/cleanup.h"
#include "landfall/util/error.h"

/* No path can name anything deeper, and each level holds a descriptor and a frame. */
#define MOST_DEPTH (PATH_MAX / 2)

static int remove_entry(int parent_fd, const char *name, unsigned depth);

static int remove_contents(int parent_fd, const char *name, unsigned depth) {
    auto_fd int fd = openat(parent_fd, name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    DIR *folder = fd < 0 ? NULL : fdopendir(fd);
    const struct dirent *entry;
    int first_failure = 0;

    if (!folder)
        return error_from_errno();
    fd = -1;

    while ((entry = readdir(folder))) {
        if (g_str_equal(entry->d_name, ".") || g_str_equal(entry->d_name, ".."))
            continue;
        int r = remove_entry(dirfd(folder), entry->d_name, depth + 1);
        first_failure = first_failure < 0 ? first_failure : r;
    }
    (void)closedir(folder);
    return first_failure;
}

static int remove_entry(int parent_fd, const char *name, unsigned depth) {
    if (unlinkat(parent_fd, name, 0) == 0 || errno == ENOENT)
        return 0;
    if (errno != EISDIR)
        return error_from_errno();

    /* For a mount point this is EBUSY, which keeps the walk out of it. */
    if (unlinkat(parent_fd, name, AT_REMOVEDIR) == 0)
        return 0;
    if (errno != ENOTEMPTY && errno != EEXIST)
        return error_from_errno();

    int r = depth < MOST_DEPTH ? remove_contents(parent_fd, name, depth) : -ELOOP;
    if (r < 0)
        return r;
    return unlinkat(parent_fd, name, AT_REMOVEDIR) == 0 ? 0 : error_from_errno();
}

int tree_remove(int parent_fd, const char *name) {
    return remove_entry(parent_fd, name, 0);
}
