#include "runtime.h"

#include <fcntl.h>
#include <stdbool.h>
#include <string.h>
#include <sys/stat.h>

#include "landfall/util/error.h"

#define ARCHIVE_NAME "python-runtime.zip"
#define ARCHIVE_MODE 0644

static bool is_current(const char *path) {
    g_autofree char *bytes = NULL;
    gsize size = 0;

    return g_file_get_contents(path, &bytes, &size, NULL) && size == python_runtime_size &&
           memcmp(bytes, python_runtime_bytes, size) == 0;
}

int python_runtime_install(const char *state_dir, char **result, GError **error) {
    g_autofree char *path = g_build_filename(state_dir, ARCHIVE_NAME, NULL);
    g_autoptr(GError) cause = NULL;

    if (!is_current(path) &&
        !g_file_set_contents_full(path, (const char *)python_runtime_bytes,
                                  (gssize)python_runtime_size, G_FILE_SET_CONTENTS_CONSISTENT,
                                  ARCHIVE_MODE, &cause))
        return error_set(error, EIO, "%s", cause->message);
    /* Whatever the daemon's umask is. */
    if (chmod(path, ARCHIVE_MODE) < 0)
        return error_set_errno(error, errno, "cannot let tasks read %s", path);

    *result = g_steal_pointer(&path);
    return 0;
}
