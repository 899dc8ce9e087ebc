#pragma once

/* The deliveries that have not run: see docs/deliveries.md. Thread-safe. */

#include "landfall/scheduler.h"

/*
 * An array, oldest first, of {delivery_id, job_id, job, run_as, path, kind, state, time, deadline,
 * message}. `state` is waiting, verifying, malformed, mismatched or overdue; `deadline` may be
 * null; `message` is one sentence, which names the files at fault. A `job_id` of 0 means every job.
 */
int scheduler_list_deliveries(Scheduler *scheduler, int64_t job_id, int64_t after_id,
                              unsigned limit, json_t **deliveries, GError **error);
