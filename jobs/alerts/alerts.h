#pragma once

/*
 * What the rest of the scheduler calls to raise alerts. Everything here expects the scheduler's
 * lock. An alert is written in the change that it reports, and leaves only if that commits.
 */

#include "scheduler-private.h"

/*
 * Inside a change: alerts the job's `landfall.slo.notify` and `on_failure` destinations, each once.
 * `event_type` is like "landfall.on_delivery_failed". `sentence` may hold any bytes, and gets the
 * job's name put before it. `details` is a small object or NULL, and stays the caller's.
 */
int alert_job(Scheduler *scheduler, const JobState *state, const char *event_type,
              const char *sentence, json_t *details, GError **error);

/* Inside the change in which a run, or an attempt at a task, starts running or ends. */
int alert_run(Scheduler *scheduler, const JobState *state, const RunRecord *run, GError **error);
int alert_task(Scheduler *scheduler, const JobState *state, const RunRecord *run,
               const TaskRecord *task, bool will_retry, GError **error);

/* Sets `scheduler->alerts`, once the jobs' states are loaded. */
int alerts_open(Scheduler *scheduler, GError **error);
/* Ends the calls that wait for receivers. Alerts go on leaving until alerts_free(). */
void alerts_stop(Alerts *alerts);
void alerts_free(Alerts *alerts);

/* The first saves a job's rules, inside the change that defines it. The second follows it. */
int alerts_define(Scheduler *scheduler, const JobState *state, const Job *job, GError **error);
void alerts_adopt(Scheduler *scheduler, JobState *state);

/* Call it before the state is freed. */
void alerts_forget(Scheduler *scheduler, const JobState *state);

/* Call it after a job's arrivals, runs or access have changed. */
void alerts_stir(Scheduler *scheduler, const JobState *state);

/* When alerts_step() next has work, or TIME_NONE. */
int64_t alerts_due_ms(const Scheduler *scheduler);

/* Checks one objective that is due by `now_ms`. Returns 0 if there was none, and otherwise 1. */
int alerts_step(Scheduler *scheduler, int64_t now_ms, GError **error);

/* Call them after a manual clock has moved, and after the policy has been replaced. */
void alerts_follow_clock(Scheduler *scheduler);
void alerts_follow_policy(Scheduler *scheduler);
