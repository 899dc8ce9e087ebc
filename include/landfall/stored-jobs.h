#pragma once

/*
 * Jobs in the words of the Jobs API. Those that are made here are stored in the journal, and work
 * like those of the files. Whether `user` may make a change depends on the job before and after
 * it, so unlike the rest of the scheduler these check that themselves, and fail with -EACCES.
 */

#include "landfall/job-access.h"
#include "landfall/run-records.h"

/* `request` is the settings, with an access_control_list if it likes. */
int scheduler_create_job(Scheduler *scheduler, JobUser user, const json_t *request, int64_t *job_id,
                         GError **error);

typedef struct {
    const json_t *settings;      /* an object, or NULL */
    bool replace;                /* they are all the settings, and not those that change */
    const char *const *removals; /* FIELD or FIELD/KEY, ending in NULL; may be NULL */
} JobEdit;

/* A job of the files takes only an edit that pauses or resumes it. Any other is -EBUSY. */
int scheduler_edit_job(Scheduler *scheduler, JobUser user, int64_t job_id, const JobEdit *edit,
                       GError **error);

/* Cancels the job's runs. They stay in the history. */
int scheduler_delete_job(Scheduler *scheduler, JobUser user, int64_t job_id, GError **error);

/* Runs tasks once, as a job that is in no list. `token` may be NULL. */
int scheduler_submit(Scheduler *scheduler, JobUser user, const json_t *request, const char *token,
                     int64_t *run_id, GError **error);

int scheduler_get_job(Scheduler *scheduler, JobUser user, int64_t job_id, json_t **job,
                      GError **error);

/* A part of a list that has the newest first, and holds only what the user may view. */
typedef struct {
    int64_t offset;
    unsigned limit;
    bool with_tasks;
} Listing;

/* `name` may be NULL, and matches in any case. `more` tells whether any come after these. */
json_t *scheduler_search_jobs(Scheduler *scheduler, JobUser user, const char *name,
                              int64_t before_job_id, const Listing *listing, bool *more);
int scheduler_search_runs(Scheduler *scheduler, JobUser user, const RunFilter *filter,
                          const Listing *listing, json_t **runs, bool *more, GError **error);
