#include "access.h"
#include "landfall/locations.h"

#include <inttypes.h>

static bool is_owner(const Request *request) {
    return request->caller.uid == geteuid() && !request->caller.bound;
}

bool access_is_admin(const Request *request) {
    return is_owner(request) || policy_is_admin(request->policy, request->caller.principal);
}

int access_require(const Request *request, Role role, const char *action, GError **error) {
    const Caller *caller = &request->caller;

    if (is_owner(request))
        return 0;
    if (!caller->principal)
        return error_set(error, EACCES,
                         "uid %u is no principal's OS user; list it under `os_users` in the policy",
                         caller->uid);
    if (role == ROLE_MEMBER)
        return 0;
    if (caller->bound)
        return error_set(error, EACCES,
                         "a task, or a process below `landfall as`, may not %s; this one acts as "
                         "'%s'",
                         action, caller->principal);
    if (role == ROLE_OWNER)
        return error_set(
            error, EACCES,
            "'%s' may not %s; only the daemon's own user (uid %u) may, on the control socket",
            caller->principal, action, geteuid());
    if (!access_is_admin(request))
        return error_set(
            error, EACCES,
            "'%s' may not %s; only the daemon's own user and the policy's `admins` may",
            caller->principal, action);
    return 0;
}

bool access_sees_file(const Request *request, const char *path) {
    g_auto(VolumePath) parsed = {0};
    g_auto(Url) url = {0};

    if (access_is_admin(request))
        return true;
    if (path && text_is_url(path))
        return url_parse(path, &url, NULL) == 0 &&
               policy_check_url(request->policy, request->caller.principal, ACCESS_READ, &url) ==
                   VERDICT_ALLOWED;
    return path && volume_path_parse(path, NULL, &parsed, NULL) == 0 && parsed.volume &&
           policy_check(request->policy, request->caller.principal, ACCESS_READ,
                        parsed.full_name) == VERDICT_ALLOWED;
}

json_t *access_filter_events(const Request *request, const GPtrArray *events) {
    json_t *seen = json_array();

    for (unsigned i = 0; i < events->len; i++) {
        const Event *event = events->pdata[i];
        if (access_sees_file(request, event->path))
            json_array_append_new(seen, event_to_json(event));
    }
    return seen;
}

JobUser access_job_user(const Request *request) {
    return (JobUser){request->caller.principal, access_is_admin(request)};
}

const char *access_viewer(const Request *request) {
    return access_is_admin(request) ? NULL : request->caller.principal;
}

int access_require_use(const Request *request, int64_t job_id, const char *ran_as, JobUse use,
                       GError **error) {
    JobRights rights =
        scheduler_job_rights(request->daemon->scheduler, access_job_user(request), job_id, ran_as);
    JobLevel needed = use & USE_RUN ? JOB_CAN_MANAGE_RUN : JOB_CAN_VIEW;

    if (use & USE_MANAGE || (use & USE_PAUSE && !rights.may_pause))
        needed = JOB_CAN_MANAGE;
    if (rights.level < needed)
        return error_set(error, EACCES,
                         "'%s' lacks %s on job %" PRId64 "; ask its owner or an admin for that",
                         request->caller.principal, job_level_name(needed), job_id);
    if (use & USE_FILES && !rights.sees_files)
        return error_set(error, EACCES,
                         "'%s' may not read the files or tables that job %" PRId64
                         " watches, and the answer could name them",
                         request->caller.principal, job_id);
    return 0;
}

bool access_may_use(const Request *request, int64_t job_id, const char *ran_as, JobUse use) {
    return access_require_use(request, job_id, ran_as, use, NULL) >= 0;
}

json_t *access_filter_by_job(const Request *request, json_t *items, const char *key) {
    json_t *seen = json_array();
    json_t *item;
    size_t i;

    json_array_foreach(items, i, item) {
        if (access_may_use(request, json_integer_value(json_object_get(item, "job_id")),
                           json_string_value(json_object_get(item, key)), USE_VIEW))
            json_array_append(seen, item);
    }
    return seen;
}

int access_find_job(const Request *request, JobUse use, int64_t *job_id, GError **error) {
    const char *viewer = access_viewer(request);
    const char *name = NULL;

    int r = request_require_string(request, "job", &name, error);
    if (r >= 0)
        r = scheduler_find_job(request->daemon->scheduler, name, viewer, job_id, error);
    if (r == -ENOENT && viewer) {
        g_clear_error(error);
        return error_set(error, EACCES,
                         "'%s' may view no job '%s'; only its run-as and admins may use a job, and "
                         "those whom its permissions name",
                         viewer, name);
    }
    return r < 0 ? r : access_require_use(request, *job_id, NULL, use, error);
}

int access_find_run(const Request *request, JobUse use, int64_t *run_id, int64_t *job_id,
                    GError **error) {
    const char *viewer = access_viewer(request);
    const char *run_as = NULL;
    int64_t found_job_id = 0;

    int r = request_require_number(request, "run_id", run_id, error);
    if (r < 0)
        return r;

    r = scheduler_find_run(request->daemon->scheduler, *run_id, &found_job_id, &run_as,
                           viewer ? NULL : error);
    if (!access_may_use(request, found_job_id, run_as, USE_VIEW))
        return error_set(error, EACCES,
                         "'%s' may view no run %" PRId64 "; only its run-as and admins may see a "
                         "run, and those whom its job's permissions name",
                         viewer, *run_id);
    if (job_id)
        *job_id = found_job_id;
    return r < 0 ? r : access_require_use(request, found_job_id, run_as, use, error);
}

int access_check_job(const Request *request, int64_t job_id, GError **error) {
    if (access_may_use(request, job_id, NULL, USE_RUN))
        return 0;
    return error_set(
        error, EACCES,
        "the job no longer runs as '%s', who lacks CAN_MANAGE_RUN on it; ask its owner "
        "or an admin for that",
        request->caller.principal);
}

int access_read_page_of_job(const Request *request, Page *page, int64_t *job_id, GError **error) {
    int r = request_read_page(request, page, error);

    return r >= 0 && request_has(request, "job") ? access_find_job(request, USE_VIEW, job_id, error)
                                                 : r;
}
