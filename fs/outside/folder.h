#pragma once

/*
 * A local folder as a Source. No symlink below it is followed, and no descriptor is kept between
 * calls, so its filesystem can be unmounted and the folder replaced.
 */

#include "source.h"

Source *folder_source_new(const char *root);

/* The source's `stat`, for whoever has only the folder's path. */
int folder_stat(const char *root, const char *path, OutsideFile *file, GError **error);

/* Makes `path` below `root` if it is missing, with the folders on the way, for all to read. */
int folder_make(const char *root, const char *path, GError **error);
int folder_make_root(const char *root, GError **error);
