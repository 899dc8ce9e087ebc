/* Routes that run a job over what is past. Whoever may run a job may use them. */

#include <inttypes.h>

#include "landfall/backfill.h"
#include "shared.h"

static int route_rerun_job(Request *request, GError **error) {
    UnprocessedCounts counts = {0};
    int64_t job_id = 0;
    int64_t run_id = 0;

    int r = access_find_job(request, USE_RUN, &job_id, error);
    if (r >= 0)
        r = scheduler_rerun(request->daemon->scheduler, job_id, &run_id, &counts, error);
    if (r < 0)
        return r;
    return request_reply(
        request, json_pack("{s:o*, s:I, s:I, s:I}", "run_id", run_id ? json_integer(run_id) : NULL,
                           "gone", (json_int_t)counts.gone, "active", (json_int_t)counts.active,
                           "pending", (json_int_t)counts.pending));
}

static int read_scope(const Request *request, BackfillRequest *wanted, GError **error) {
    BackfillRange *range = &wanted->range;

    int r = request_read_boolean(request, "existing", &wanted->existing, error);
    if (r < 0)
        return r;
    if (wanted->existing) {
        if (request_has(request, "from") || request_has(request, "to") ||
            request_has(request, "every_ms"))
            return error_set(error, EINVAL, "'existing' takes no 'from', 'to' or 'every_ms'");
        return request_read_number(request, "files_per_run", &wanted->files_per_run, error);
    }

    r = request_require_number(request, "from", &range->from_ms, error);
    if (r >= 0)
        r = request_require_number(request, "to", &range->to_ms, error);
    return r < 0 ? r : request_require_number(request, "every_ms", &range->every_ms, error);
}

static int route_start_backfill(Request *request, GError **error) {
    BackfillRequest wanted = {.member = access_viewer(request)};
    json_t *reply = NULL;

    int r = access_find_job(request, USE_RUN | USE_FILES, &wanted.job_id, error);
    if (r >= 0)
        r = command_read_parameters(request, &wanted.parameters, error);
    if (r >= 0)
        r = read_scope(request, &wanted, error);
    if (r >= 0)
        r = request_read_number(request, "parallel", &wanted.parallel, error);
    if (r >= 0)
        r = request_read_boolean(request, "again", &wanted.again, error);
    if (r >= 0)
        r = request_read_boolean(request, "dry_run", &wanted.dry_run, error);
    if (r >= 0)
        r = scheduler_backfill(request->daemon->scheduler, &wanted, &reply, error);
    return r < 0 ? r : request_reply(request, reply);
}

/* The backfill that the parameter `backfill_id` names, if it may be so used. */
static int find_backfill(const Request *request, JobUse use, int64_t *id, json_t **backfill,
                         GError **error) {
    bool admin = access_is_admin(request);
    g_autoptr(json_t) found = NULL;

    int r = request_require_number(request, "backfill_id", id, error);
    if (r < 0)
        return r;

    r = scheduler_get_backfill(request->daemon->scheduler, *id, &found, admin ? error : NULL);
    const char *run_as = json_string_value(json_object_get(found, "run_as"));
    int64_t job_id = json_integer_value(json_object_get(found, "job_id"));
    if (!access_may_use(request, job_id, run_as, USE_VIEW))
        return error_set(error, EACCES,
                         "'%s' may view no backfill %" PRId64
                         "; only its run-as and admins may use "
                         "a backfill, and those whom its job's permissions name",
                         request->caller.principal, *id);
    if (r >= 0)
        r = access_require_use(request, job_id, run_as, use, error);
    if (r >= 0 && backfill)
        *backfill = g_steal_pointer(&found);
    return r;
}

static int route_get_backfill(Request *request, GError **error) {
    json_t *backfill = NULL;
    int64_t id = 0;

    int r = find_backfill(request, USE_VIEW, &id, &backfill, error);
    return r < 0 ? r : request_reply(request, backfill);
}

static int route_cancel_backfill(Request *request, GError **error) {
    int64_t id = 0;

    int r = find_backfill(request, USE_RUN, &id, NULL, error);
    if (r >= 0)
        r = scheduler_cancel_backfill(request->daemon->scheduler, id, error);
    return r < 0 ? r : route_get_backfill(request, error);
}

static int route_list_backfills(Request *request, GError **error) {
    g_autoptr(json_t) backfills = NULL;
    int64_t job_id = 0;
    Page page = {0};

    int r = access_read_page_of_job(request, &page, &job_id, error);
    if (r >= 0)
        r = scheduler_list_backfills(request->daemon->scheduler, job_id, page.after_id, page.limit,
                                     &backfills, error);
    if (r < 0)
        return r;

    const json_t *last = json_array_get(backfills, page.limit - 1);
    return request_reply_page(request, "backfills",
                              access_filter_by_job(request, backfills, "run_as"), last != NULL,
                              json_integer_value(json_object_get(last, "backfill_id")));
}

/* With `timeout_ms`, it first waits that long for the first slice of the page to end. */
static int route_list_slices(Request *request, GError **error) {
    Scheduler *scheduler = request->daemon->scheduler;
    json_t *slices = NULL;
    int64_t timeout_ms = 0;
    int64_t id = 0;
    Page page = {0};

    int r = find_backfill(request, USE_VIEW, &id, NULL, error);
    if (r >= 0)
        r = request_read_page(request, &page, error);
    if (r >= 0)
        r = request_read_number(request, "timeout_ms", &timeout_ms, error);
    if (r >= 0 && timeout_ms > 0)
        r = scheduler_wait_slice(scheduler, id, page.after_id, timeout_ms, error);
    if (r >= 0)
        r = scheduler_list_slices(scheduler, id, page.after_id, page.limit, &slices, error);
    if (r < 0)
        return r;

    const json_t *last = json_array_get(slices, page.limit - 1);
    return request_reply_page(request, "slices", slices, last != NULL,
                              json_integer_value(json_object_get(last, "slice")));
}

const Route backfills_routes[] = {
    {"POST", API_PREFIX "jobs/rerun", route_rerun_job},
    {"GET", API_PREFIX "backfills", route_list_backfills},
    {"GET", API_PREFIX "backfills/get", route_get_backfill},
    {"GET", API_PREFIX "backfills/slices", route_list_slices},
    {"POST", API_PREFIX "backfills/start", route_start_backfill},
    {"POST", API_PREFIX "backfills/cancel", route_cancel_backfill},
    {0},
};
