#pragma once

/*
 * The kinds of task that steer a run and have no process. The scheduler carries them out itself, so
 * they have no `prepare`. References are still to be replaced in their texts.
 */

#include "definition/job.h"

typedef struct {
    char *left;
    Comparison comparison;
    char *right;
} ConditionTask;

typedef struct {
    char *job; /* a key, an id or a name */
    Place place;
    json_t *parameters; /* an object of strings */
    json_t *overrides;  /* see run-parameters.h; or NULL */
} RunJobTask;

typedef struct {
    char *inputs;
    unsigned concurrency;
    Task *task;
} ForEachTask;

extern const TaskKind condition_task_kind, run_job_task_kind, for_each_task_kind;

/* Makes a JSON array of the text of `inputs`. */
int for_each_parse_inputs(const char *text, json_t **inputs, GError **error);
