#pragma once

/* What the system allows at a mount point, and how to say so when it does not. */

#include <glib.h>
#include <stdbool.h>

#define FILESYSTEM_NAME "landfall"

/* Fails with the fix if this user cannot use FUSE at all. */
int fuse_device_check(GError **error);

bool fuse_may_admit_others(void);
