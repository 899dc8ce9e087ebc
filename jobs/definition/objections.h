#pragma once

/* What Landfall takes and Databricks would reject. It is gathered, so that all is said at once. */

#include "settings.h"

/* Timers that are too short, a url with no slash at its end, and what a continuous job may not
 * have. */
void job_object_to_limits(Reading *reading, const Value *settings);

/* Landfall's own keys, in the settings of a file that is deployed. */
void job_object_to_additions(Reading *reading, const Value *settings);

/* Fails if there is any objection. Where there are several, each gets a line in the log. */
int objections_raise(const Reading *reading, GError **error);
