/* Routes about runs, with their files and their tasks' output. */

#include <inttypes.h>

#include "shared.h"

#define LOG_PAGE_BYTES (1 << 20)

static int route_list_runs(Request *request, GError **error) {
    g_autoptr(json_t) runs = NULL;
    int64_t job_id = 0;
    Page page = {0};

    int r = access_read_page_of_job(request, &page, &job_id, error);
    if (r >= 0)
        r = scheduler_list_runs(request->daemon->scheduler, job_id, page.after_id, page.limit,
                                &runs, error);
    if (r < 0)
        return r;

    for (size_t i = 0; request->daemon->listener && i < json_array_size(runs); i++)
        request_link_run(request, json_array_get(runs, i));

    const json_t *last = json_array_get(runs, page.limit - 1);
    return request_reply_page(request, "runs",
                              access_filter_by_job(request, runs, "run_as_user_name"), last != NULL,
                              json_integer_value(json_object_get(last, "run_id")));
}

static int route_get_run(Request *request, GError **error) {
    int64_t run_id = 0;
    json_t *run = NULL;

    int r = access_find_run(request, USE_VIEW, &run_id, NULL, error);
    if (r >= 0)
        r = scheduler_get_run(request->daemon->scheduler, run_id, &run, error);
    if (r >= 0 && request->daemon->listener)
        request_link_run(request, run);
    return r < 0 ? r : request_reply(request, run);
}

/* Replies with the run once it has ended, or as it stands when the time is up. */
static int route_wait_run(Request *request, GError **error) {
    int64_t run_id = 0;
    int64_t timeout_ms = 0;

    int r = access_find_run(request, USE_VIEW, &run_id, NULL, error);
    if (r >= 0)
        r = request_read_timeout(request, &timeout_ms, error);
    if (r >= 0)
        r = scheduler_wait_run(request->daemon->scheduler, run_id, timeout_ms, error);
    if (r < 0 && r != -ETIMEDOUT)
        return r;

    g_clear_error(error);
    return route_get_run(request, error);
}

static int route_cancel_run(Request *request, GError **error) {
    int64_t run_id = 0;

    int r = access_find_run(request, USE_RUN, &run_id, NULL, error);
    if (r >= 0)
        r = scheduler_cancel_run(request->daemon->scheduler, run_id, request->caller.principal,
                                 error);
    return r < 0 ? r : route_get_run(request, error);
}

static int route_list_run_files(Request *request, GError **error) {
    g_autoptr(GPtrArray) events = NULL;
    int64_t run_id = 0;
    Page page = {0};

    int r = access_find_run(request, USE_VIEW, &run_id, NULL, error);
    if (r >= 0)
        r = request_read_page(request, &page, error);
    if (r >= 0)
        r = scheduler_run_files(request->daemon->scheduler, run_id, page.after_id, page.limit,
                                &events, error);
    return r < 0 ? r : command_reply_files(request, &page, events);
}

/* The attempt that `task_run_id` names, or else the latest at the task `task_key`. */
static int find_attempt(const Request *request, JobUse use, int64_t *run_id, int64_t *task_id,
                        GError **error) {
    const char *task_key = NULL;

    int r = access_find_run(request, use, run_id, NULL, error);
    if (r >= 0 && request_has(request, "task_run_id"))
        return request_read_number(request, "task_run_id", task_id, error);
    if (r >= 0)
        r = request_require_string(request, "task_key", &task_key, error);
    if (r < 0)
        return r;
    return scheduler_find_task(request->daemon->scheduler, *run_id, task_key, task_id, error);
}

static int route_get_task_output(Request *request, GError **error) {
    int64_t run_id = 0;
    int64_t task_id = 0;
    json_t *output = NULL;

    int r = find_attempt(request, USE_VIEW, &run_id, &task_id, error);
    if (r >= 0)
        r = scheduler_get_task_output(request->daemon->scheduler, run_id, task_id, &output, error);
    return r < 0 ? r : request_reply(request, output);
}

/* With `tail`, the offset is so many bytes before the end. The reply says what it came to. */
static int read_log_offset(const Request *request, int fd, int64_t *offset, GError **error) {
    int64_t tail = -1;

    int r = request_read_number(request, "offset", offset, error);
    if (r >= 0)
        r = request_read_number(request, "tail", &tail, error);
    if (r < 0)
        return r;
    if (tail >= 0 && fd >= 0) {
        off_t size = lseek(fd, 0, SEEK_END);
        *offset = MAX(size - tail, 0);
    }

    g_autofree char *text = g_strdup_printf("%" PRId64, *offset);
    http_exchange_add_header(request->exchange, "X-Log-Offset", text);
    return 0;
}

/* Replies with a task's output from the offset on, as bytes. An empty reply is its present end. */
static int route_read_log(Request *request, GError **error) {
    int64_t run_id = 0;
    int64_t task_id = 0;
    int64_t offset = 0;
    auto_fd int fd = -1;

    int r = find_attempt(request, USE_RUN, &run_id, &task_id, error);
    if (r >= 0)
        r = scheduler_open_log(request->daemon->scheduler, run_id, task_id, &fd, error);
    if (r >= 0)
        r = read_log_offset(request, fd, &offset, error);
    if (r < 0)
        return r;

    g_autofree char *bytes = g_malloc(LOG_PAGE_BYTES);
    ssize_t size = fd < 0 ? 0 : pread(fd, bytes, LOG_PAGE_BYTES, offset);
    if (size < 0)
        return error_set_errno(error, errno, "cannot read the task's output");
    http_exchange_reply(request->exchange, 200, "application/octet-stream", bytes, size);
    return 0;
}

const Route runs_routes[] = {
    {"GET", API_PREFIX "runs", route_list_runs},
    {"GET", API_PREFIX "runs/get", route_get_run},
    {"GET", API_PREFIX "runs/wait", route_wait_run},
    {"GET", API_PREFIX "runs/files", route_list_run_files},
    {"GET", API_PREFIX "runs/log", route_read_log},
    {"GET", API_PREFIX "runs/output", route_get_task_output},
    {"POST", API_PREFIX "runs/cancel", route_cancel_run},
    {0},
};
