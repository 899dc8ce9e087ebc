#pragma once

/* Runs in the words of the Jobs API. */

#include "landfall/run-records.h"

const char *run_cause_name(RunCause cause);

/* The result, or INTERNAL_ERROR, or the life cycle state of what has not ended. */
const char *run_state_name(const RunState *state);

/* The Run object. `tasks` is an array of TaskRecord. */
json_t *run_to_json(const RunRecord *run, const GArray *tasks);
