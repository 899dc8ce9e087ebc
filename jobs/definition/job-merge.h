#pragma once

/* Merges the settings of jobs that have the same key. Tasks and parameters merge by name. */

#include "landfall/util/document.h"

/* An empty tree of settings: from each job's key to its Value, sorted by key. */
GTree *job_settings_new(void);

/* Merges `job`, by its own key, over what `settings` has. It takes `job` apart. */
int job_settings_add(GTree *settings, Value *job, GError **error);

/* Merges the tasks and parameters that come twice in one job, as after a target's were joined on.
 */
void job_settings_fold(Value *job);
