#pragma once

/* What a file in a location is called: by its url, or in an external volume by its path there. */

#include "landfall/event.h"
#include "landfall/file-version.h"
#include "landfall/locations.h"

/* The external volume that has a file at `path`, or NULL. `below` gets the rest of `path`. */
const Placement *location_find_volume(const Policy *policy, const Location *location,
                                      const char *path, const char **below);

/* The file as an EVENT_CREATED at the time of its last change. Free the path. */
Event location_spell_file(const Policy *policy, const Location *location, const OutsideFile *file);
