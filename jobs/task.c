/* Reads a job's tasks, and puts them in the order of their dependencies. */

#include "command-task.h"
#include "foreign-task.h"
#include "job.h"
#include "landfall/util/spelling.h"
#include "mock-task.h"
#include "python/python-task.h"
#include "references.h"

static const TaskKind *const kinds[] = {
    &command_task_kind,
    &notebook_task_kind,
    &script_task_kind,
    &wheel_task_kind,
};

static const TaskKind *task_kind_find(const char *key) {
    for (size_t i = 0; i < G_N_ELEMENTS(kinds); i++)
        if (g_str_equal(kinds[i]->key, key))
            return kinds[i];
    return &foreign_task_kind;
}

static void task_free(void *data) {
    Task *task = data;

    g_array_unref(task->depends_on);
    if (task->data)
        task->kind->free(task->data);
    g_free(task->notebook_path);
    g_free(task);
}

static Task *task_new(const char *key, Place place) {
    Task *task = g_new0(Task, 1);

    task->key = g_intern_string(key);
    task->place = place;
    task->depends_on = g_array_new(FALSE, FALSE, sizeof(guint));
    return task;
}

int task_read_template(const TaskSource *source, const Task *task, const Value *value,
                       char **result, GError **error) {
    const ReferenceScope scope = {.job = source->job, .task = task};
    g_autofree char *sample = NULL;
    const char *text = NULL;

    int r = setting_read_text(value, &text, error);
    if (r < 0)
        return r;
    if (!text)
        return place_error(value->place, error, "a text is missing here; \"\" is the empty one");
    if (references_replace(&scope, text, &sample, error) < 0)
        return place_prefix_error(value->place, error);
    *result = g_strdup(text);
    return 0;
}

int task_start_add_argument(TaskStart *start, const char *text, GError **error) {
    char *argument = NULL;

    int r = references_replace(start->scope, text, &argument, error);
    if (r >= 0)
        g_ptr_array_add(start->argv, argument);
    return r;
}

static int task_read_kind(TaskSource source, Task *task, GError **error) {
    const Value *settings = source.settings;
    const Value *kind = NULL;

    for (size_t i = 0; i < value_count(settings); i++) {
        const Value *member = value_at(settings, i);
        if (!task_key_is_kind(member->key) || member->kind == VALUE_NULL)
            continue;
        if (kind)
            return place_error(member->key_place, error,
                               "task '%s' is both a %s and a %s; keep one", task->key, kind->key,
                               member->key);
        kind = member;
    }
    if (!kind)
        return place_error(task->place, error,
                           "task '%s' does not say what to run; give it a "
                           "`command_task: {command: [...]}`",
                           task->key);

    source.own = kind;
    task->kind = mock_is_wanted(&source, task) ? &mock_task_kind : task_kind_find(kind->key);
    return task->kind->read(&source, task, error);
}

static int job_read_task(Reading *reading, Job *job, const Value *job_settings,
                         const Value *settings, GError **error) {
    static const char *const important[] = {"task_key", "depends_on", "command_task", "run_if",
                                            NULL};
    static const char *const others[] = {"condition_task", "dashboard_task", NULL};
    static const char *const of_job[] = {"trigger", "landfall", NULL};
    static const char *const conditions[] = {"ALL_SUCCESS", NULL};
    static const Unsupported unsupported[] = {
        {"disabled", NULL},
        {"max_retries", "a failed task is not tried again"},
        {"timeout_seconds", "tasks have no time limit"},
        {"health", "its rules are not checked"},
        {"webhook_notifications", "none are sent"},
        {0},
    };
    const char *key = "";
    unsigned condition;

    int r = settings_check_spelling(settings, important, others, error);
    if (r >= 0)
        r = settings_refuse_strays(settings, of_job, "the job, beside tasks", error);
    if (r >= 0)
        r = setting_read_text(value_get(settings, "task_key"), &key, error);
    if (r >= 0 && !*key)
        r = place_error(settings->place, error, "a task needs a task_key");
    if (r >= 0)
        r = setting_read_choice(value_get(settings, "run_if"), conditions, &condition, error);
    if (r >= 0)
        r = settings_check_support(reading, settings, unsupported, error);
    if (r < 0)
        return r;

    Task *task = task_new(key, settings->place);
    g_ptr_array_add(job->tasks, task);
    return task_read_kind((TaskSource){reading, job, job_settings, settings}, task, error);
}

/* `keys` holds the interned key of each task, and ends in NULL. */
static int task_read_dependency(Task *task, const Value *dependency, GPtrArray *keys,
                                GError **error) {
    static const char *const members[] = {"task_key", "outcome", NULL};
    const Value *outcome = value_get(dependency, "outcome");
    const char *key = "";
    guint index;

    int r = value_expect_map(dependency, members, error);
    if (r >= 0)
        r = value_read_string(value_get(dependency, "task_key"), &key, error);
    if (r < 0)
        return r;
    if (outcome)
        return place_error(outcome->key_place, error,
                           "'outcome' needs a condition_task, and those are not supported");

    if (!g_ptr_array_find(keys, g_intern_string(key), &index)) {
        g_autofree char *hint =
            spelling_suggest(key, (const char *const *)keys->pdata, "give the task_key of another");
        return place_error(dependency->place, error,
                           "task '%s' depends on '%s', and the job has no such task; %s", task->key,
                           key, hint);
    }
    g_array_append_val(task->depends_on, index);
    return 0;
}

static int job_read_dependencies(Job *job, const Value *list, GError **error) {
    g_autoptr(GPtrArray) keys = g_ptr_array_new_null_terminated(job->tasks->len, NULL, TRUE);
    int r = 0;

    for (guint i = 0; i < job->tasks->len; i++)
        g_ptr_array_add(keys, (void *)((const Task *)job->tasks->pdata[i])->key);

    for (guint i = 0; r >= 0 && i < job->tasks->len; i++) {
        const Value *dependencies = value_get(value_at(list, i), "depends_on");

        r = value_expect_list(dependencies, error);
        for (size_t k = 0; r >= 0 && k < value_count(dependencies); k++)
            r = task_read_dependency(job->tasks->pdata[i], value_at(dependencies, k), keys, error);
    }
    return r;
}

/* `path` holds the tasks that led here, and `task` is among them. */
static int cycle_error(const GPtrArray *path, const Task *task, GError **error) {
    g_autoptr(GString) cycle = g_string_new(NULL);

    for (guint i = 0; i < path->len; i++)
        if (cycle->len > 0 || path->pdata[i] == task)
            g_string_append_printf(cycle, "%s -> ", ((const Task *)path->pdata[i])->key);
    return place_error(task->place, error,
                       "the tasks depend on each other in a cycle (%s%s); take one depends_on out",
                       cycle->str, task->key);
}

typedef enum {
    VISIT_NONE,
    VISIT_OPEN,
    VISIT_DONE,
} Visit;

static int job_order_task(Job *job, guint index, Visit *visits, GPtrArray *path, GError **error) {
    Task *task = job->tasks->pdata[index];

    if (visits[index] != VISIT_NONE)
        return visits[index] == VISIT_OPEN ? cycle_error(path, task, error) : 0;

    visits[index] = VISIT_OPEN;
    g_ptr_array_add(path, task);
    for (guint i = 0; i < task->depends_on->len; i++) {
        int r = job_order_task(job, g_array_index(task->depends_on, guint, i), visits, path, error);
        if (r < 0)
            return r;
    }
    g_ptr_array_remove_index(path, path->len - 1);
    visits[index] = VISIT_DONE;
    g_array_append_val(job->task_order, index);
    return 0;
}

int job_read_tasks(Reading *reading, Job *job, const Value *settings, GError **error) {
    const Value *list = value_get(settings, "tasks");
    g_autofree Visit *visits = g_new0(Visit, value_count(list) + 1);
    g_autoptr(GPtrArray) path = g_ptr_array_new();

    job->tasks = g_ptr_array_new_with_free_func(task_free);
    job->task_order = g_array_new(FALSE, FALSE, sizeof(guint));

    int r = value_expect_list(list, error);
    if (r >= 0 && value_count(list) > JOB_MAX_TASKS)
        r = place_error(list->place, error, "a job may have at most %d tasks", JOB_MAX_TASKS);
    for (size_t i = 0; r >= 0 && i < value_count(list); i++)
        r = job_read_task(reading, job, settings, value_at(list, i), error);
    if (r >= 0)
        r = job_read_dependencies(job, list, error);
    for (guint i = 0; r >= 0 && i < job->tasks->len; i++)
        r = job_order_task(job, i, visits, path, error);

    if (r >= 0 && job->tasks->len == 0)
        reading_warn(reading, job->place, "job '%s' has no tasks, so its runs succeed at once",
                     job->key);
    return r;
}
