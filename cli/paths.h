#pragma once

/* Paths on the host. None of these asks a filesystem for attributes, so a stale mount is no bar. */

#include <stdbool.h>

/* Absolute, with its symlinks kept, so that it follows them if they are later changed. */
char *path_absolute(const char *path);

/* Absolute, with no symlink, "." or ".." in it. It need not exist. */
char *path_resolve(const char *path);

/* Whether `path` is `folder` or lies below it, going by their text. */
bool path_is_within(const char *path, const char *folder);
