#pragma once

/* How the states of runs and tasks are made, and follow from each other. */

#include "landfall/run-records.h"

RunState run_state_ending(LifeCycle life_cycle, RunResult result, const char *format, ...)
    G_GNUC_PRINTF(3, 4);

#define task_failure(...) run_state_ending(LIFE_TERMINATED, RESULT_FAILED, __VA_ARGS__)
#define internal_failure(...) run_state_ending(LIFE_INTERNAL_ERROR, RESULT_FAILED, __VA_ARGS__)

RunState run_state_timeout(int64_t timeout_ms);

/* `ending`, with the times of what has been in `state` until now. */
RunState run_state_conclude(const RunState *state, const RunState *ending, int64_t now_ms);

/*
 * What is cancelled or has timed out is TERMINATING until its processes are gone. That state keeps
 * the reason, so that a crash meanwhile does not change how it ends.
 */
bool run_state_should_terminate(const RunState *state, const RunState *interruption);
RunState run_state_terminating(const RunState *state, const RunState *interruption);

/* How something ends that was in `state` when the daemon died. */
RunState run_state_after_crash(const RunState *state, int64_t now_ms);
