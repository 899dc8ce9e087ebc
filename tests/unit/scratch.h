#pragma once

/* A temporary folder for one test. */

#include <fcntl.h>
#include <glib.h>

#include "landfall/util/tree.h"

static inline char *scratch_new(void) {
    return g_dir_make_tmp("landfall-unit-XXXXXX", NULL);
}

static inline int scratch_free(char *path) {
    int r = tree_remove(AT_FDCWD, path);

    g_free(path);
    return r;
}
