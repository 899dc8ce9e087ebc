#pragma once

/* In the Jobs API, a `run_id` names a run or one attempt at one of its tasks. */

#include "jobs-api.h"

typedef struct {
    int64_t job_id;
    int64_t run_id;
    int64_t task_id;    /* 0 if it names the whole run */
    const char *ran_as; /* interned */
} RunTarget;

/* What the parameter `run_id` names, if the caller may use its run so. */
int run_target_find(const Request *request, JobUse use, RunTarget *target, GError **error);

/* The Run object of the run, or of the attempt. */
int run_target_describe(const Request *request, const RunTarget *target, RunView view, json_t **run,
                        GError **error);
