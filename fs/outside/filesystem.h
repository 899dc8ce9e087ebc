#pragma once

/* What can be relied on in the filesystem that an open file or folder is on. */

#include <stdbool.h>

/* Whether all its writers go through this kernel, so that inotify and leases know of them. */
bool filesystem_is_local(int fd);

/* The others make up a number whenever they are mounted, or a file is looked up. */
bool filesystem_keeps_inodes(int fd);
