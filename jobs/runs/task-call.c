/*
 * A run_job_task at work. It never ends before the run that it started, so the two can point at
 * each other. It may start only what its principal could start through the API.
 */

#include <inttypes.h>

#include "definition/job-calls.h"
#include "landfall/util/text.h"
#include "run-json.h"
#include "scheduler-private.h"

static const Job *find_job(const char *name, void *scheduler) {
    JobState *state;

    return job_table_find_named(scheduler, name, &state, NULL) < 0 ? NULL : state->job;
}

/* The check at load could not follow ids, and a reload may have come between two calls. */
static int call_check_chain(Scheduler *scheduler, const TaskRun *task, const JobState *target,
                            GError **error) {
    g_autoptr(GPtrArray) callers = g_ptr_array_new();

    for (; task; task = task->run->caller)
        g_ptr_array_insert(callers, 0, task->run->job);
    return job_check_calls(target->job, callers, find_job, scheduler, error);
}

static bool call_is_allowed(const Scheduler *scheduler, const TaskRun *task,
                            const JobState *target) {
    g_autoptr(Policy) policy = authority_policy(scheduler->config.authority);
    const char *principal = task->run->record.run_as;

    return principal == target->run_as || policy_is_admin(policy, principal);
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

static RunState call_refuse(EndReason reason, const char *message) {
    RunState refusal = task_failure("%s", message);

    refusal.reason = reason;
    return refusal;
}

RunState task_call_begin(Scheduler *scheduler, TaskRun *task) {
    const RunJobTask *own = task->task->data;
    g_autoptr(json_t) given = json_object();
    g_autoptr(GError) error = NULL;
    JobState *target;

    if (job_table_find_named(scheduler, own->job, &target, &error) < 0)
        return call_refuse(REASON_NOT_FOUND, error->message);
    if (!call_is_allowed(scheduler, task, target)) {
        g_autofree char *message = g_strdup_printf(
            "'%s' may not run the job '%s', which runs as another principal; give both jobs the "
            "same run_as, or list '%s' under `admins` in the policy",
            task->run->record.run_as, own->job, task->run->record.run_as);
        return call_refuse(REASON_UNAUTHORIZED, message);
    }
    if (call_check_chain(scheduler, task, target, &error) < 0 ||
        call_parameters(scheduler, task, target->job, given, &error) < 0)
        return call_refuse(REASON_BAD_SETTINGS, error->message);
    if (run_start_called(scheduler, target, given, task, &error) < 0)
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
