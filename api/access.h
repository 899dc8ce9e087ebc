#pragma once

/*
 * Who may do what through the API. The daemon's own user is an admin, unless the caller is bound to
 * a principal, as a task or a process below `landfall as` is. Anyone else sees the volumes that
 * they may read and the jobs that run as them, and cannot tell what else exists.
 */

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

/* A new array of those of `items` whose member `key` names a run-as that the caller sees. */
json_t *access_filter_by_run_as(const Request *request, json_t *items, const char *key);

/* The job that the parameter `job` names, and the run that `run_id` does, if the caller sees it. */
int access_find_job(const Request *request, int64_t *job_id, GError **error);
int access_find_run(const Request *request, int64_t *run_id, int64_t *job_id, GError **error);

/* Whether the caller may use the job as it is now, which may not be as one of its runs had it. */
int access_check_job(const Request *request, int64_t job_id, GError **error);

/* For a list of one job's things, or with no `job` of all: then `job_id` stays as it is. */
int access_read_page_of_job(const Request *request, Page *page, int64_t *job_id, GError **error);
