#include "run-target.h"

#include <inttypes.h>

/* The SDKs look for these very words. */
static int refuse_missing(int64_t id, GError **error) {
    g_clear_error(error);
    return error_set(error, ENOENT, "Run %" PRId64 " does not exist.", id);
}

int run_target_find(const Request *request, JobUse use, RunTarget *target, GError **error) {
    int64_t id = 0;

    *target = (RunTarget){0};
    int r = request_require_number(request, "run_id", &id, error);
    if (r >= 0)
        r = journal_find_run_of_task(request->daemon->journal, id, &target->run_id, error);
    if (r < 0)
        return r;
    *(target->run_id ? &target->task_id : &target->run_id) = id;

    r = scheduler_find_run(request->daemon->scheduler, target->run_id, &target->job_id,
                           &target->ran_as, error);
    if (r < 0)
        return r == -ENOENT ? refuse_missing(id, error) : r;
    return access_require_use(request, target->job_id, target->ran_as, use, error);
}

static json_t *tasks_find(const json_t *tasks, int64_t task_id) {
    json_t *found = NULL;

    for (size_t i = 0; !found && i < json_array_size(tasks); i++) {
        json_t *task = json_array_get(tasks, i);

        found = json_integer_value(json_object_get(task, "run_id")) == task_id
                    ? task
                    : tasks_find(json_object_get(task, "iterations"), task_id);
    }
    return found;
}

int run_target_describe(const Request *request, const RunTarget *target, RunView view, json_t **run,
                        GError **error) {
    g_autoptr(json_t) whole = NULL;

    int r = scheduler_view_run(request->daemon->scheduler, target->run_id, view, &whole, error);
    if (r < 0)
        return r == -ENOENT ? refuse_missing(target->run_id, error) : r;
    request_link_run(request, whole);

    g_autoptr(json_t) task =
        json_incref(tasks_find(json_object_get(whole, "tasks"), target->task_id));
    if (target->task_id && !task)
        return refuse_missing(target->task_id, error);
    if (task) {
        json_object_del(whole, "repair_history");
        json_object_update(whole, task);
        json_object_update_new(
            whole, json_pack("{sI s[O]}", "job_run_id", (json_int_t)target->run_id, "tasks", task));
    }
    *run = g_steal_pointer(&whole);
    return 0;
}
