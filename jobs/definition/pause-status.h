#pragma once

/* The `pause_status` of each of a job's triggers, in settings that have not been read yet. */

#include "landfall/util/document.h"

/* The maps that take a `pause_status`: `trigger`, `schedule`, `continuous` and each of `triggers`.
 */
GPtrArray *job_list_triggers(const Value *settings);

bool pause_status_is_paused(const Value *status);
bool job_has_paused_trigger(const Value *settings);
void job_unpause_triggers(Value *settings);
