#pragma once

/*
 * The table update trigger at work in the scheduler, whose lock every function here expects.
 *
 * A table's log is read once for all the jobs that watch it. A commit that changes data sets each
 * job's mark for the table, in the transaction that moves the table's head past it. A run takes the
 * marks in the transaction that starts it. The timers are those of the file-arrival trigger.
 */

#include "landfall/table-records.h"
#include "scheduler-private.h"

/* tracking.c: the tables */
int tables_open(Scheduler *scheduler, GError **error);
/* The exception: call this one without the lock. */
void tables_free(Tables *tables);
/* Has the table read, by a reading that begins after this call. */
void tables_follow(Scheduler *scheduler, const char *name);
void tables_observe(Scheduler *scheduler, const Event *event);
/* Has each table that waits for another try, or may soon do so, read again at once. */
void tables_retry(Scheduler *scheduler);
/* Records the readings that have finished, and starts those that are called for. */
int tables_advance(Scheduler *scheduler, GError **error);
/* Whether a log is being read. One that has failed and waits for another try is not. */
bool tables_are_busy(const Scheduler *scheduler);
/* A pass, and then a moment for the readings, so that an answer covers the commits before it. */
int tables_await(Scheduler *scheduler, GError **error);
/* What else there is to know of a table that has not been updated, as a sentence; or NULL. */
char *tables_remark(const Scheduler *scheduler, const char *name);

/* marks.c: the jobs */
/* Call it in the change that defines the job. */
int tables_redefine(Scheduler *scheduler, JobState *state, const Job *job, GError **error);
/*
 * Saves a table's head, in a change of its own. Unless `commit_ms` is TIME_NONE, that is the time
 * of an update, by which a job that is new to the table tells whether it came before its own time.
 */
int tables_record(Scheduler *scheduler, const char *name, const TableHead *head, int64_t commit_ms,
                  GError **error);
TriggerPlan tables_plan(const JobState *state, TriggerConditions conditions);
/* Call these in the change that starts a triggered run, and in the one that ends it as cut off. */
int tables_claim(Scheduler *scheduler, const Run *run, GError **error);
int tables_return(Scheduler *scheduler, JobState *state, const RunRecord *run, GError **error);
/* The job's `trigger_state` in the Jobs API. Leaves `result` alone if it watches no table. */
int tables_trigger_state(Scheduler *scheduler, const JobState *state, json_t **result,
                         GError **error);
