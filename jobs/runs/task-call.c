/*
 * A run_job_task at work. It never ends before the run that it started, so the two can point at
 * each other. It may start only what its principal could start through the API.
 */

#include <inttypes.h>

#include "definition/job-calls.h"
#include "landfall/util/text.h"
#include "run-json.h"
#include "stored/stored.h"

static const Job *find_job(const char *name, void *scheduler) {
    const JobState *state = job_table_find_called(scheduler, name);

    return state ? state->job : NULL;
}

/* The check at load could not follow ids, and a reload may have come between two calls. */
static int call_check_chain(Scheduler *scheduler, const TaskRun *task, const JobState *target,
                            GError **error) {
    g_autoptr(GPtrArray) callers = g_ptr_array_new();

    for (; task; task = task->run->caller)
        g_ptr_array_insert(callers, 0, task->run->job);
    return job_check_calls(target->job, callers, find_job, scheduler, error);
}

static int call_check_permission(const Policy *policy, JobUser user, const JobState *target,
                                 const char *name, GError **error) {
    if (job_state_rights(target, policy, user, NULL).level >= JOB_CAN_MANAGE_RUN)
        return 0;
    return error_set(error, EACCES,
                     "'%s' may not run the job '%s', which runs as another principal; give both "
                     "jobs the same run_as, or give '%s' CAN_MANAGE_RUN on that job",
                     user.principal, name, user.principal);
}

/* Between jobs of one principal, what an admin wrote may pass what it likes. */
static int call_check_steering(Scheduler *scheduler, const Policy *policy, JobUser user,
                               const TaskRun *task, const JobState *target,
                               const RunRequest *request, GError **error) {
    bool is_own = user.principal == target->run_as && !task->run->job->confined;

    if (user.admin || is_own ||
        (json_object_size(request->parameters) == 0 && !request->overrides) ||
        !job_state_runs_as_daemon(scheduler, target, policy))
        return 0;
    return error_set(
        error, EACCES,
        "'%s' may not pass parameters to a job that runs as the daemon's OS user; only "
        "admins may",
        user.principal);
}

/* As on Databricks, a parameter of the calling job is passed down, and wins over the task's. */
static int call_parameters(const Scheduler *scheduler, const TaskRun *task, const Job *target,
                           json_t *given, GError **error) {
    const ReferenceScope scope = task_run_scope(scheduler, task);
    const RunJobTask *own = task->task->data;
    g_autoptr(json_t) wanted = json_copy(own->parameters);
    const char *name;
    json_t *text;

    json_object_update_missing(wanted, target->parameters);
    json_object_foreach(wanted, name, text) {
        g_autofree char *value = NULL;
        int r = 0;

        if (json_object_get(scope.job->parameters, name))
            r = references_job_parameter(&scope, name, &value, error);
        else if (json_object_get(own->parameters, name))
            r = references_replace(&scope, json_string_value(text), &value, error);
        if (r < 0)
            return r;
        if (value)
            json_object_set_new(given, name, text_to_json(value));
    }
    return parameters_check(NULL, given, error);
}

static int text_replace_references(const ReferenceScope *scope, json_t *text, GError **error) {
    g_autofree char *value = NULL;

    int r = references_replace(scope, json_string_value(text), &value, error);
    if (r < 0)
        return r;

    g_autofree char *valid = g_utf8_make_valid(value, -1);
    json_string_set(text, valid);
    return 0;
}

static int call_overrides(const Scheduler *scheduler, const TaskRun *task, json_t *overrides,
                          GError **error) {
    const ReferenceScope scope = task_run_scope(scheduler, task);
    const char *kind, *name;
    json_t *texts, *text;
    int r = 0;

    json_object_foreach(overrides, kind, texts) {
        for (size_t i = 0; r >= 0 && i < json_array_size(texts); i++)
            r = text_replace_references(&scope, json_array_get(texts, i), error);
        json_object_foreach(texts, name, text) {
            r = r < 0 ? r : text_replace_references(&scope, text, error);
        }
    }
    return r;
}

static RunState call_refuse(EndReason reason, const char *message) {
    RunState refusal = task_failure("%s", message);

    refusal.reason = reason;
    return refusal;
}

RunState task_call_begin(Scheduler *scheduler, TaskRun *task) {
    const RunJobTask *own = task->task->data;
    g_autoptr(Policy) policy = authority_policy(scheduler->config.authority);
    const char *principal = task->run->record.run_as;
    const JobUser user = {principal, policy_is_admin(policy, principal)};
    g_autoptr(json_t) given = json_object();
    g_autoptr(json_t) overrides = json_deep_copy(own->overrides);
    const RunRequest request = {principal, given, overrides};
    JobState *target = job_table_find_called(scheduler, own->job);
    g_autoptr(GError) error = NULL;

    if (!target) {
        g_autofree char *message = g_strdup_printf(
            "there is no job '%s', or it is the name of several; `landfall jobs` lists them",
            own->job);
        return call_refuse(REASON_NOT_FOUND, message);
    }
    if (call_check_permission(policy, user, target, own->job, &error) < 0)
        return call_refuse(REASON_UNAUTHORIZED, error->message);
    if (job_state_check_ban(scheduler, target, &error) < 0 ||
        call_check_chain(scheduler, task, target, &error) < 0 ||
        call_parameters(scheduler, task, target->job, given, &error) < 0 ||
        call_overrides(scheduler, task, overrides, &error) < 0)
        return call_refuse(REASON_BAD_SETTINGS, error->message);
    if (call_check_steering(scheduler, policy, user, task, target, &request, &error) < 0)
        return call_refuse(REASON_UNAUTHORIZED, error->message);
    if (run_start_called(scheduler, target, &request, task, &error) < 0)
        return internal_failure("%s", error->message);

    /* A run that was skipped has given its verdict already. */
    return task->verdict;
}

void task_call_interrupt(Scheduler *scheduler, TaskRun *task) {
    RunState canceled =
        run_state_ending(LIFE_TERMINATED, RESULT_CANCELED, "canceled with task %s of run %" PRId64,
                         task->task->key, task->run->record.id);

    canceled.reason = REASON_CALLER_ENDED;
    run_interrupt(scheduler, task->child, scheduler->stopping ? &task->interruption : &canceled);
}

void task_call_conclude(Scheduler *scheduler, const Run *child) {
    const RunState *state = &child->record.state;
    g_autofree char *ending = run_state_describe(state);
    bool succeeded = result_is_success(state->result);
    TaskRun *task = child->caller;

    task->child = NULL;
    if (!succeeded && run_state_ended(&task->interruption))
        task->verdict = task->interruption;
    else
        task->verdict = run_state_ending(
            state->life_cycle == LIFE_INTERNAL_ERROR ? LIFE_INTERNAL_ERROR : LIFE_TERMINATED,
            succeeded ? RESULT_SUCCESS : RESULT_FAILED, "run %" PRId64 " of %s ended %s",
            child->record.id, child->owner->key, ending);
    run_stir(scheduler, task->run);
}
