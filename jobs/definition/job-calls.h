#pragma once

/* Jobs that run jobs. They form no cycle, which could wait for itself, and no deep chain. */

#include "kinds/flow-tasks.h"

/* How many run_job_tasks may lie between a run and the one that began the chain. */
#define JOB_MAX_CALL_DEPTH 3

/* NULL if the task, or the one in its loop, runs no job. */
RunJobTask *task_call(const Task *task);
bool call_is_by_id(const RunJobTask *call);

/* The job that a run_job_task names, or NULL. */
typedef const Job *JobFinder(const char *name, void *data);

/* Follows every call from `job` on. `callers` holds the Jobs that lead to it, outermost first. */
int job_check_calls(const Job *job, GPtrArray *callers, JobFinder *find, void *data,
                    GError **error);

/*
 * Points each call of a workspace's id at the job that has it, and checks all calls among `jobs`
 * that can be followed before the jobs have their own ids.
 */
int jobs_check_calls(Reading *reading, const GPtrArray *jobs, GError **error);
