#pragma once

/*
 * Who may do what with a job. Each level includes those before it. An admin holds CAN_MANAGE on
 * every job, and a run-as holds CAN_MANAGE_RUN on its job and on the runs that ran as it.
 */

#include "landfall/scheduler.h"

typedef enum {
    JOB_NO_ACCESS,
    JOB_CAN_VIEW,       /* settings, runs and their results */
    JOB_CAN_MANAGE_RUN, /* logs; starting, cancelling and repairing runs */
    JOB_CAN_MANAGE,     /* pausing, deleting and permissions; editing asks more still */
    JOB_IS_OWNER,
} JobLevel;

const char *job_level_name(JobLevel level);

/* Whoever asks. Only an admin may have no principal. */
typedef struct {
    const char *principal; /* interned */
    bool admin;
} JobUser;

typedef struct {
    JobLevel level;
    bool may_pause;
    bool sees_files; /* may learn the names of the files that the job watches */
} JobRights;

/* On a job as it is now, or with `ran_as` on one of its runs. The job need not exist. */
JobRights scheduler_job_rights(Scheduler *scheduler, JobUser user, int64_t job_id,
                               const char *ran_as);

/* -ENOENT or -EACCES, in the words of the Jobs API, unless `user` has `level` on the job. */
int scheduler_require_job(Scheduler *scheduler, JobUser user, int64_t job_id, JobLevel level,
                          GError **error);

/* Those of the job, or with 0 of every job, that `user` may cancel. */
int scheduler_cancel_runs(Scheduler *scheduler, JobUser user, int64_t job_id, bool only_queued,
                          GError **error);

/* These two check `user` themselves. `list` is an access_control_list of the Permissions API. */
int scheduler_get_permissions(Scheduler *scheduler, JobUser user, int64_t job_id, json_t **list,
                              GError **error);
int scheduler_set_permissions(Scheduler *scheduler, JobUser user, int64_t job_id,
                              const json_t *list, bool replace, GError **error);
