#pragma once

/* Runs in the words of the Jobs API. */

#include "definition/job.h"

const char *run_cause_name(RunCause cause);

/* The result, or INTERNAL_ERROR, or the life cycle state of what has not ended. */
const char *run_state_name(const RunState *state);
const char *run_result_name(RunResult result);

/* "true", "false" or NULL. */
const char *branch_name(Branch branch);

/* The termination code of what has ended, such as RUN_EXECUTION_ERROR. */
const char *run_state_code(const RunState *state);

/* Such as "FAILED after 2s: exit status 1". */
char *run_state_describe(const RunState *state);

/* What the Run object shows of a task's settings. */
json_t *task_settings_to_json(const Job *job, const Task *task);

/* The Run object, from an array of TaskRecord and one of the RunStates before each repair. */
json_t *run_to_json(const RunRecord *run, const GArray *tasks, const GArray *endings, RunView view);
