#pragma once

/*
 * Who may do what through the API. The daemon's own user is an admin, unless the caller is bound to
 * a principal, as a task or a process below `landfall as` is. Anyone else sees the volumes that
 * they may read and the jobs that they may view, and Landfall's own routes do not tell them what
 * else exists.
 */

#include "landfall/job-access.h"
#include "request.h"

typedef enum {
    ROLE_MEMBER,   /* anyone whom the policy knows, and the owner */
    ROLE_OPERATOR, /* an admin who is not bound */
    ROLE_OWNER,    /* the daemon's own user, not bound */
} Role;

/* `action` completes "may not …". */
int access_require(const Request *request, Role role, const char *action, GError **error);

bool access_is_admin(const Request *request);

/* `path` is /Volumes/…, or NULL where it is unknown. */
bool access_sees_file(const Request *request, const char *path);

/* A JSON array of those of `events` that the caller sees. */
json_t *access_filter_events(const Request *request, const GPtrArray *events);

JobUser access_job_user(const Request *request);

/* The principal whose own things are all that the caller may see, or NULL for an admin. */
const char *access_viewer(const Request *request);

/* What a caller wants of a job. Each includes viewing it, and they may be combined. */
typedef enum {
    USE_VIEW = 0,
    USE_RUN = 1 << 0, /* reading logs too */
    USE_PAUSE = 1 << 1,
    USE_MANAGE = 1 << 2,
    USE_FILES = 1 << 3, /* the answer may name files that the job watches */
} JobUse;

/* Of a job as it is now, or of one of its runs: then `ran_as` is the run's run-as, and not NULL. */
bool access_may_use(const Request *request, int64_t job_id, const char *ran_as, JobUse use);
int access_require_use(const Request *request, int64_t job_id, const char *ran_as, JobUse use,
                       GError **error);

/* A new array of the `items` that the caller may view, by their `job_id` and the run-as in `key`.
 */
json_t *access_filter_by_job(const Request *request, json_t *items, const char *key);

/* The job that the parameter `job` names, and the run that `run_id` does, if it may be so used. */
int access_find_job(const Request *request, JobUse use, int64_t *job_id, GError **error);
int access_find_run(const Request *request, JobUse use, int64_t *run_id, int64_t *job_id,
                    GError **error);

/* Whether the caller may run the job as it is now, which may not be as one of its runs had it. */
int access_check_job(const Request *request, int64_t job_id, GError **error);

/* For a list of one job's things, or with no `job` of all: then `job_id` stays as it is. */
int access_read_page_of_job(const Request *request, Page *page, int64_t *job_id, GError **error);
