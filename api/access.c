#include "access.h"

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

    if (access_is_admin(request))
        return true;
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

static bool sees_run_as(const Request *request, const char *run_as) {
    return access_is_admin(request) || g_strcmp0(run_as, request->caller.principal) == 0;
}

json_t *access_filter_by_run_as(const Request *request, json_t *items, const char *key) {
    json_t *seen = json_array();
    json_t *item;
    size_t i;

    json_array_foreach(items, i, item) {
        if (sees_run_as(request, json_string_value(json_object_get(item, key))))
            json_array_append(seen, item);
    }
    return seen;
}

int access_find_job(const Request *request, int64_t *job_id, GError **error) {
    bool admin = access_is_admin(request);
    const char *name = NULL;
    const char *run_as = NULL;

    int r = request_require_string(request, "job", &name, error);
    if (r < 0)
        return r;

    /* The scheduler's error may name other jobs. */
    r = scheduler_find_job(request->daemon->scheduler, name, job_id, &run_as, admin ? error : NULL);
    if (!admin && (r < 0 || !sees_run_as(request, run_as)))
        return error_set(error, EACCES,
                         "no job '%s' runs as '%s'; only its run-as and admins may use a job", name,
                         request->caller.principal);
    return r;
}

int access_find_run(const Request *request, int64_t *run_id, int64_t *job_id, GError **error) {
    bool admin = access_is_admin(request);
    const char *run_as = NULL;
    int64_t found_job_id = 0;

    int r = request_require_number(request, "run_id", run_id, error);
    if (r < 0)
        return r;

    r = scheduler_find_run(request->daemon->scheduler, *run_id, &found_job_id, &run_as,
                           admin ? error : NULL);
    if (!sees_run_as(request, run_as))
        return error_set(error, EACCES,
                         "no run %" PRId64 " ran as '%s'; only its run-as and admins may see a run",
                         *run_id, request->caller.principal);
    if (job_id)
        *job_id = found_job_id;
    return r;
}

int access_check_job(const Request *request, int64_t job_id, GError **error) {
    if (sees_run_as(request, scheduler_job_run_as(request->daemon->scheduler, job_id)))
        return 0;
    return error_set(error, EACCES,
                     "the job no longer runs as '%s'; only its run-as and admins may use a job",
                     request->caller.principal);
}

int access_read_page_of_job(const Request *request, Page *page, int64_t *job_id, GError **error) {
    int r = request_read_page(request, page, error);

    return r >= 0 && request_has(request, "job") ? access_find_job(request, job_id, error) : r;
}
