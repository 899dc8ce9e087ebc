#pragma once

/* A last look at a delivery's files before it runs. Call none of this within a change. */

#include "deliveries.h"

/* `path` becomes that of a file of the delivery that is being written, if there is one. */
int delivery_find_unfinished(Scheduler *scheduler, const JobState *state, const Delivery *delivery,
                             char **path, GError **error);

/*
 * Adds its files to an array of Event. `obstacle` becomes why it must not run, if it must not.
 * Returns 1 if nothing can be told, since their location is out of reach.
 */
int delivery_gather(Scheduler *scheduler, const JobState *state, const Delivery *delivery,
                    GPtrArray *files, char **obstacle, GError **error);
