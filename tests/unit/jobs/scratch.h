#pragma once

/* A temporary folder for one test. */

#include <ftw.h>
#include <glib.h>
#include <stdio.h>

#include "unit.h"

static inline char *scratch_new(void) {
    char *folder = g_dir_make_tmp("landfall-unit-XXXXXX", NULL);

    assert_non_null(folder);
    return folder;
}

static inline char *scratch_write(const char *folder, const char *name, const char *text) {
    char *path = g_build_filename(folder, name, NULL);

    assert_true(g_file_set_contents_full(path, text, -1, G_FILE_SET_CONTENTS_NONE, 0644, NULL));
    return path;
}

static inline int scratch_remove_entry(const char *path, const struct stat *status, int type,
                                       struct FTW *walk) {
    return remove(path);
}

static inline void scratch_free(char *folder) {
    assert_int_equal(nftw(folder, scratch_remove_entry, 16, FTW_DEPTH | FTW_PHYS), 0);
    g_free(folder);
}
