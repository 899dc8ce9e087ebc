#pragma once

/* The ViewFiles that fs/ hands out. */

#include "bucket/readers.h"
#include "landfall/files-view.h"

/* Takes `fd`, and `remote`, which is NULL unless that is where the contents are. */
int view_file_of_fd(int fd, Remote *remote, ViewFile **file);

/* Takes `remote`. */
ViewFile *view_file_of_remote(Remote *remote, const FileVersion *version);

/* Calls `release` once the file is closed. */
void view_file_hold(ViewFile *file, void *owner, GDestroyNotify release);
