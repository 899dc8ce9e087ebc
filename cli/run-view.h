#pragma once

/* Reading the Run objects of the Jobs API. Each of these also takes one of a run's tasks. */

#include <jansson.h>
#include <stdbool.h>

bool run_view_has_ended(const json_t *run);

/* Its result, such as SUCCESS, or until it has one its life cycle state, such as RUNNING. */
const char *run_view_state(const json_t *run);

/* "" if it has none. */
const char *run_view_message(const json_t *run);
