#pragma once

/* The trackers of all external locations. The rest of their interface is landfall/discovery.h. */

#include "tracker.h"

struct Locations *locations_new(void);

/* Both wait for their threads. */
void locations_stop_all(struct Locations *locations);
void locations_free(struct Locations *locations);

/* A reference to the tracker of the location with that url, or NULL. */
Tracker *volumes_find_tracker(Volumes *volumes, const char *url);

/* FilesView's three, for a url or a path in an external volume that is a folder. */
bool volumes_is_outside(Volumes *volumes, const char *path);
int outside_open(Volumes *volumes, const char *principal, const char *path, int *fd,
                 GError **error);
int outside_walk(Volumes *volumes, const char *principal, const char *path, FileVisitor visit,
                 void *data, GError **error);
void outside_list_unfinished(Volumes *volumes, const char *path, GPtrArray *files);
