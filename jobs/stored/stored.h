#pragma once

/* What the scheduler's parts share about stored jobs and permissions. Hold the lock. */

#include "landfall/stored-jobs.h"
#include "scheduler-private.h"

/* definition.c */
char *stored_job_key(int64_t job_id);

/* Reads `settings` as the job of `entry`, and logs what the loader warns of. */
int stored_job_read(const Scheduler *scheduler, const char *key, const JobEntry *entry,
                    const json_t *settings, Job **result, GError **error);

/* From the journal. One that no longer loads has a `fault`, and starts no runs. */
int stored_job_restore(const Scheduler *scheduler, const JobState *state, Job **result,
                       GError **error);

/* Has a name and nothing else. */
Job *stored_job_new_inert(const JobState *state);

/* Why `policy` lets a job start no task, or NULL. It is always NULL for a job of the files. */
char *stored_job_explain_ban(const Job *job, const Policy *policy, const char *run_as);

/* The settings of the state's job, with the pause that is in force. */
json_t *job_state_settings(const JobState *state);

/* authorship.c */
/* Makes `entry` that of a job with `settings`, if `user` may be the author of such a job. */
int authorship_claim(const Scheduler *scheduler, const Policy *policy, JobUser user,
                     const json_t *settings, JobEntry *entry, GError **error);

/* Refuses what only an admin may put in a job. `before` may be NULL. */
int authorship_check_job(JobUser user, const Job *job, const Job *before, GError **error);

/* permissions.c */
JobRights job_state_rights(const JobState *state, const Policy *policy, JobUser user,
                           const char *ran_as);

/* `viewer` is a principal who is no admin, or NULL for an admin. */
bool job_state_is_visible(const Scheduler *scheduler, const JobState *state, const char *viewer);

/* Whether a run of the job, or of one that it calls, acts with the daemon's own rights. */
bool job_state_runs_as_daemon(Scheduler *scheduler, const JobState *state, const Policy *policy);

/* Whether `member` (NULL for an admin) may give these to a run. Keep the lock until it starts. */
int job_state_check_steering(Scheduler *scheduler, const JobState *state, const char *member,
                             const json_t *parameters, const json_t *overrides, GError **error);

/* Like job_table_find(), and only if `user` has `level` on it. */
int job_table_find_for(Scheduler *scheduler, JobUser user, int64_t job_id, JobLevel level,
                       JobState **result, GError **error);

/* Changes the grants of `entry` by `given`. `declared` are those of the job's file, or NULL. */
int permissions_change(JobEntry *entry, const json_t *declared, const json_t *given, bool replace,
                       const Policy *policy, JobUser user, GError **error);
