#pragma once

/* The names under which programs keep files that are not finished, or are not data. */

#include "landfall/policy.h"

/* The last temporary component of the path of a file in a volume, or NULL if it has none. */
const char *temporary_component(const VolumeSettings *settings, const char *path);
