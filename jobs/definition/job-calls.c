#include "job-calls.h"

#include <string.h>

#include "landfall/util/spelling.h"

typedef struct {
    GPtrArray *path;     /* of Job */
    GHashTable *cleared; /* from a Job to the longest path at whose end it was found sound */
    JobFinder *find;
    void *data;
} Walk;

RunJobTask *task_call(const Task *task) {
    if (task->kind == &for_each_task_kind)
        task = ((const ForEachTask *)task->data)->task;
    return task->kind == &run_job_task_kind ? task->data : NULL;
}

bool call_is_by_id(const RunJobTask *call) {
    return !call->job[strspn(call->job, G_CSET_DIGITS)];
}

static int walk_check_step(const Walk *walk, const Job *job, GError **error) {
    g_autoptr(GString) chain = g_string_new(NULL);
    bool cycle = false;

    for (guint i = 0; i < walk->path->len; i++) {
        const Job *caller = walk->path->pdata[i];

        cycle = cycle || g_str_equal(caller->key, job->key);
        g_string_append_printf(chain, "%s -> ", caller->key);
    }
    if (cycle)
        return error_set(error, ELOOP,
                         "the jobs run each other in a cycle (%s%s); take one run_job_task out",
                         chain->str, job->key);
    if (walk->path->len > JOB_MAX_CALL_DEPTH)
        return error_set(error, ELOOP,
                         "the jobs run each other more than %d deep (%s%s); shorten the chain",
                         JOB_MAX_CALL_DEPTH, chain->str, job->key);
    return 0;
}

static int walk_job(Walk *walk, const Job *job, GError **error) {
    guint length = walk->path->len + 1;
    int r = 0;

    if (GPOINTER_TO_UINT(g_hash_table_lookup(walk->cleared, job)) >= length)
        return 0;

    g_ptr_array_add(walk->path, (void *)job);
    for (guint i = 0; r >= 0 && i < job->tasks->len; i++) {
        const RunJobTask *call = task_call(job->tasks->pdata[i]);
        const Job *called = call ? walk->find(call->job, walk->data) : NULL;

        if (called && walk_check_step(walk, called, error) < 0)
            r = place_prefix_error(call->place, error);
        else if (called)
            r = walk_job(walk, called, error);
    }
    g_ptr_array_remove_index(walk->path, length - 1);
    g_hash_table_insert(walk->cleared, (void *)job, GUINT_TO_POINTER(length));
    return r;
}

int job_check_calls(const Job *job, GPtrArray *callers, JobFinder *find, void *data,
                    GError **error) {
    g_autoptr(GHashTable) cleared = g_hash_table_new(NULL, NULL);
    Walk walk = {callers, cleared, find, data};

    int r = walk_check_step(&walk, job, error);
    return r < 0 ? r : walk_job(&walk, job, error);
}

static const Job *find_in_table(const char *name, void *table) {
    return g_hash_table_lookup(table, name);
}

/* An export calls a job by its id in the workspace, for which this puts the key. */
static int call_translate_id(RunJobTask *call, const GPtrArray *jobs, GError **error) {
    const Job *called = NULL;

    for (guint i = 0; i < jobs->len; i++) {
        const Job *job = jobs->pdata[i];

        if (g_strcmp0(job->workspace_id, call->job) != 0)
            continue;
        if (called)
            return place_error(call->place, error,
                               "the jobs '%s' and '%s' both have the job_id %s; load only one",
                               called->key, job->key, call->job);
        called = job;
    }
    if (called) {
        g_free(call->job);
        call->job = g_strdup(called->key);
    }
    return 0;
}

static int call_check_target(Reading *reading, const RunJobTask *call, GHashTable *by_name,
                             GError **error) {
    const Job *called = g_hash_table_lookup(by_name, call->job);
    const char *name;
    json_t *value;

    if (!called && !call_is_by_id(call)) {
        g_autofree const char **names =
            (const char **)g_hash_table_get_keys_as_array(by_name, NULL);
        g_autofree char *hint = spelling_suggest(call->job, names, "give its file to --jobs too");
        return place_error(call->place, error, "there is no job '%s' to run; %s", call->job, hint);
    }
    if (!called) {
        reading_warn(reading, call->place,
                     "this task fails unless `landfall jobs` lists the id %s; load that job's "
                     "export too, write its key in place of the id, or name this task in --mock",
                     call->job);
        return 0;
    }

    json_object_foreach(call->parameters, name, value) {
        g_autoptr(GError) problem = NULL;

        if (job_check_parameter(called, name, &problem) < 0)
            reading_warn(reading, call->place, "%s", problem->message);
    }
    return 0;
}

int jobs_check_calls(Reading *reading, const GPtrArray *jobs, GError **error) {
    g_autoptr(GHashTable) by_name = g_hash_table_new(g_str_hash, g_str_equal);
    g_autoptr(GHashTable) cleared = g_hash_table_new(NULL, NULL);
    g_autoptr(GPtrArray) path = g_ptr_array_new();
    Walk walk = {path, cleared, find_in_table, by_name};
    int r = 0;

    /* A key goes before a name. */
    for (guint i = 0; i < jobs->len; i++)
        g_hash_table_insert(by_name, ((Job *)jobs->pdata[i])->name, jobs->pdata[i]);
    for (guint i = 0; i < jobs->len; i++)
        g_hash_table_insert(by_name, ((Job *)jobs->pdata[i])->key, jobs->pdata[i]);

    for (guint i = 0; r >= 0 && i < jobs->len; i++) {
        const Job *job = jobs->pdata[i];

        for (guint k = 0; r >= 0 && k < job->tasks->len; k++) {
            RunJobTask *call = task_call(job->tasks->pdata[k]);

            if (call && !g_hash_table_contains(by_name, call->job))
                r = call_translate_id(call, jobs, error);
            if (call && r >= 0)
                r = call_check_target(reading, call, by_name, error);
        }
    }
    for (guint i = 0; r >= 0 && i < jobs->len; i++)
        r = walk_job(&walk, jobs->pdata[i], error);
    return r;
}
