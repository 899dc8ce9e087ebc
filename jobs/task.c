/* Reads a job's tasks, and puts them in the order of their dependencies. */

#include <string.h>

#include "job.h"
#include "landfall/util/spelling.h"
#include "references.h"

static void task_free(void *data) {
    Task *task = data;

    g_array_unref(task->depends_on);
    g_ptr_array_unref(task->command);
    g_hash_table_unref(task->variables);
    g_free(task->directory);
    g_free(task->unsupported_text);
    g_free(task);
}

static Task *task_new(const char *key, Place place) {
    Task *task = g_new0(Task, 1);

    task->key = g_intern_string(key);
    task->place = place;
    task->depends_on = g_array_new(FALSE, FALSE, sizeof(guint));
    task->command = g_ptr_array_new_with_free_func(g_free);
    task->variables = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
    return task;
}

/* Reads a text whose references are replaced in each run, and checks that they can be. */
static int read_template(const Job *job, const Task *task, const Value *value, char **result,
                         GError **error) {
    const ReferenceScope scope = {.job = job, .task = task};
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

static int task_read_variables(const Job *job, Task *task, const Value *env, GError **error) {
    int r = value_expect_map(env, NULL, error);
    for (size_t i = 0; r >= 0 && i < value_count(env); i++) {
        const Value *member = value_at(env, i);
        char *text = NULL;

        if (!*member->key || strchr(member->key, '='))
            return place_error(member->key_place, error,
                               "the name of a variable cannot be empty or hold '='");
        r = read_template(job, task, member, &text, error);
        if (r >= 0)
            g_hash_table_insert(task->variables, g_strdup(member->key), text);
    }
    return r;
}

static int task_read_command(const Job *job, Task *task, const Value *settings, GError **error) {
    static const char *const keys[] = {"command", "env", NULL};
    const Value *command = value_get(settings, "command");

    int r = value_expect_map(settings, keys, error);
    if (r < 0)
        return r;
    if (!command || command->kind != VALUE_LIST || value_count(command) == 0)
        return place_error(command ? command->place : settings->place, error,
                           "'command' must be a list of the program and its arguments, such as "
                           "[./load.sh, --all]; for a shell, write [sh, -c, \"...\"]");

    for (size_t i = 0; i < value_count(command); i++) {
        char *argument = NULL;

        r = read_template(job, task, value_at(command, i), &argument, error);
        if (r < 0)
            return r;
        g_ptr_array_add(task->command, argument);
    }

    g_autofree char *file = g_canonicalize_filename(command->place.file, NULL);
    task->kind = TASK_COMMAND;
    task->directory = g_path_get_dirname(file);
    return task_read_variables(job, task, value_get(settings, "env"), error);
}

static int task_read_kind(Reading *reading, const Job *job, Task *task, const Value *settings,
                          GError **error) {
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
    if (g_str_equal(kind->key, "command_task"))
        return task_read_command(job, task, kind, error);

    task->kind = TASK_UNSUPPORTED;
    task->unsupported_text = g_strdup_printf(
        "Landfall cannot run a %s; in a later job file, give this task a command_task", kind->key);
    reading_warn(reading, kind->key_place, "task '%s' of job '%s' will fail: %s", task->key,
                 job->key, task->unsupported_text);
    return 0;
}

static int job_read_task(Reading *reading, Job *job, const Value *settings, GError **error) {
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
    return task_read_kind(reading, job, task, settings, error);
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

int job_read_tasks(Reading *reading, Job *job, const Value *list, GError **error) {
    g_autofree Visit *visits = g_new0(Visit, value_count(list) + 1);
    g_autoptr(GPtrArray) path = g_ptr_array_new();

    job->tasks = g_ptr_array_new_with_free_func(task_free);
    job->task_order = g_array_new(FALSE, FALSE, sizeof(guint));

    int r = value_expect_list(list, error);
    if (r >= 0 && value_count(list) > JOB_MAX_TASKS)
        r = place_error(list->place, error, "a job may have at most %d tasks", JOB_MAX_TASKS);
    for (size_t i = 0; r >= 0 && i < value_count(list); i++)
        r = job_read_task(reading, job, value_at(list, i), error);
    if (r >= 0)
        r = job_read_dependencies(job, list, error);
    for (guint i = 0; r >= 0 && i < job->tasks->len; i++)
        r = job_order_task(job, i, visits, path, error);

    if (r >= 0 && job->tasks->len == 0)
        reading_warn(reading, job->place, "job '%s' has no tasks, so its runs succeed at once",
                     job->key);
    return r;
}
