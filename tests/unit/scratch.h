#pragma once

/* A temporary folder for one test. */

#include <ftw.h>
#include <glib.h>
#include <stdio.h>

static inline char *scratch_new(void) {
    return g_dir_make_tmp("landfall-unit-XXXXXX", NULL);
}

static inline int scratch_remove_one(const char *path, const struct stat *status, int type,
                                     struct FTW *walk) {
    return remove(path);
}

static inline int scratch_free(char *path) {
    int r = nftw(path, scratch_remove_one, 16, FTW_DEPTH | FTW_PHYS);

    g_free(path);
    return r;
}
