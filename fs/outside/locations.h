#pragma once

/* The trackers of all external locations. The rest of their interface is landfall/discovery.h. */

#include "tracker.h"

struct Locations *locations_new(void);

/* Both wait for their threads. */
void locations_stop_all(struct Locations *locations);
void locations_free(struct Locations *locations);

/* A reference to the tracker of the location with that url, or NULL. */
Tracker *volumes_find_tracker(Volumes *volumes, const char *url);
