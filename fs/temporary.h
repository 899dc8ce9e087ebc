#pragma once

/* The names under which programs keep files that are not finished, or are not data. */

#include "volume.h"

/* An Event's `temporary_at`, for a file at `path` in the volume. Needs the volume's lock. */
unsigned volume_temporary_at(const Volume *volume, const char *path);

/* The same for an event's whole path, of which the first `start` bytes do not count. */
unsigned path_temporary_at(const VolumeSettings *settings, const char *path, size_t start);
