#pragma once

/* What the mount table calls the filesystem. */
#define FILESYSTEM_NAME "landfall"
