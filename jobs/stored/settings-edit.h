#pragma once

/* What the Jobs API's calls do to a job's settings, as JSON. */

#include "landfall/stored-jobs.h"

/* Moves the one task that version 2.0 has beside the job's own settings into `tasks`. */
void settings_lift_task(json_t *settings);

/* The settings that `edit` makes of `present`. */
int settings_edit(const json_t *present, const JobEdit *edit, json_t **edited, GError **error);

/* Sets the pause_status of whatever trigger the settings have. */
void settings_set_paused(json_t *settings, bool paused);

/* Whether `edited` has a valid pause_status, which it tells, and no other change. */
bool settings_only_pause(const json_t *present, const json_t *edited, bool *paused);
