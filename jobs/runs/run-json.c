#include "run-json.h"

#include "landfall/util/text.h"
#include "landfall/util/timestamp.h"

static const struct {
    const char *name;
    const char *status; /* in `status`, which the API has brought in beside `state` */
} life_cycles[] = {
    [LIFE_QUEUED] = {"QUEUED", "QUEUED"},
    [LIFE_BLOCKED] = {"BLOCKED", "BLOCKED"},
    [LIFE_RUNNING] = {"RUNNING", "RUNNING"},
    [LIFE_TERMINATED] = {"TERMINATED", "TERMINATED"},
    [LIFE_SKIPPED] = {"SKIPPED", "TERMINATED"},
    [LIFE_INTERNAL_ERROR] = {"INTERNAL_ERROR", "TERMINATED"},
    [LIFE_WAITING_FOR_RETRY] = {"WAITING_FOR_RETRY", "WAITING"},
    [LIFE_TERMINATING] = {"TERMINATING", "TERMINATING"},
};

static const struct {
    const char *name;
    const char *code;
} results[] = {
    [RESULT_SUCCESS] = {"SUCCESS", "SUCCESS"},
    [RESULT_FAILED] = {"FAILED", "RUN_EXECUTION_ERROR"},
    [RESULT_CANCELED] = {"CANCELED", "USER_CANCELED"},
    [RESULT_UPSTREAM_FAILED] = {"UPSTREAM_FAILED", "SKIPPED"},
    [RESULT_TOO_MANY_RUNS] = {"MAXIMUM_CONCURRENT_RUNS_REACHED", "MAX_CONCURRENT_RUNS_EXCEEDED"},
    [RESULT_SUCCESS_WITH_FAILURES] = {"SUCCESS_WITH_FAILURES", "SUCCESS_WITH_FAILURES"},
    [RESULT_TIMEDOUT] = {"TIMEDOUT", "CANCELED"},
    [RESULT_EXCLUDED] = {"EXCLUDED", "SKIPPED"},
    [RESULT_UPSTREAM_CANCELED] = {"UPSTREAM_CANCELED", "SKIPPED"},
    [RESULT_DISABLED] = {"DISABLED", "DISABLED"},
};

const char *run_cause_name(RunCause cause) {
    static const char *const names[] = {
        [CAUSE_ONE_TIME] = "ONE_TIME",     [CAUSE_FILE_ARRIVAL] = "FILE_ARRIVAL",
        [CAUSE_TABLE] = "TABLE",           [CAUSE_PERIODIC] = "PERIODIC",
        [CAUSE_CONTINUOUS] = "CONTINUOUS", [CAUSE_RUN_JOB_TASK] = "RUN_JOB_TASK",
        [CAUSE_RERUN] = "ONE_TIME", /* the Jobs API has no names for these two */
        [CAUSE_BACKFILL] = "ONE_TIME",
    };

    return names[cause];
}

const char *run_result_name(RunResult result) {
    return results[result].name;
}

const char *branch_name(Branch branch) {
    static const char *const names[] = {[BRANCH_TRUE] = "true", [BRANCH_FALSE] = "false"};

    return names[branch];
}

const char *run_state_code(const RunState *state) {
    static const char *const codes[] = {
        [REASON_TIMEOUT] = "CANCELED",
        [REASON_CALLER_ENDED] = "CANCELED",
        [REASON_QUEUE_FULL] = "MAX_JOB_QUEUE_SIZE_EXCEEDED",
        [REASON_UNAUTHORIZED] = "UNAUTHORIZED_ERROR",
        [REASON_NOT_FOUND] = "RESOURCE_NOT_FOUND",
        [REASON_BAD_SETTINGS] = "INVALID_RUN_CONFIGURATION",
        [REASON_LEFT_OUT] = "DISABLED",
    };

    if (state->life_cycle == LIFE_INTERNAL_ERROR)
        return "INTERNAL_ERROR";
    return codes[state->reason] ?: results[state->result].code;
}

static const char *run_state_type(const RunState *state) {
    if (state->life_cycle == LIFE_INTERNAL_ERROR)
        return "INTERNAL_ERROR";
    return result_is_failure(state->result) ? "CLIENT_ERROR" : "SUCCESS";
}

const char *run_state_name(const RunState *state) {
    bool has_result = run_state_ended(state) && state->life_cycle != LIFE_INTERNAL_ERROR;

    return has_result ? results[state->result].name : life_cycles[state->life_cycle].name;
}

char *run_state_describe(const RunState *state) {
    bool timed = state->start_ms > 0 && state->end_ms > state->start_ms;

    return g_strconcat(run_state_name(state), timed ? " after " : "",
                       timed ? duration_text(state->end_ms - state->start_ms).text : "",
                       *state->message ? ": " : "", state->message, NULL);
}

static json_t *state_to_json(const RunState *state) {
    return json_pack("{s:s, s:s*, s:o, s:b, s:s*}", "life_cycle_state",
                     life_cycles[state->life_cycle].name, "result_state",
                     results[state->result].name, "state_message", text_to_json(state->message),
                     "user_cancelled_or_timedout",
                     state->result == RESULT_CANCELED || state->result == RESULT_TIMEDOUT,
                     "queue_reason", state->life_cycle == LIFE_QUEUED ? state->message : NULL);
}

static json_t *status_to_json(const RunState *state) {
    json_t *status = json_pack("{s:s}", "state", life_cycles[state->life_cycle].status);

    if (state->life_cycle == LIFE_QUEUED)
        json_object_set_new(status, "queue_details",
                            json_pack("{s:s, s:s}", "code", "MAX_CONCURRENT_RUNS_REACHED",
                                      "message", state->message));
    if (run_state_ended(state))
        json_object_set_new(status, "termination_details",
                            json_pack("{s:s, s:s, s:o}", "code", run_state_code(state), "type",
                                      run_state_type(state), "message",
                                      text_to_json(state->message)));
    return status;
}

/* Adds what runs and tasks have in common, and returns `object`. */
static json_t *object_add_state(json_t *object, const RunState *state) {
    bool timed = run_state_ended(state) && state->life_cycle != LIFE_SKIPPED && state->start_ms;

    json_object_set_new(object, "start_time", json_integer(state->start_ms));
    json_object_set_new(object, "end_time", json_integer(state->end_ms));
    json_object_set_new(object, "run_duration",
                        json_integer(timed ? state->end_ms - state->start_ms : 0));
    json_object_set_new(object, "state", state_to_json(state));
    json_object_set_new(object, "status", status_to_json(state));
    return object;
}

json_t *task_settings_to_json(const Job *job, const Task *task) {
    json_t *depends_on = task->depends_on->len > 0 ? json_array() : NULL;

    for (guint i = 0; i < task->depends_on->len; i++) {
        const Dependency *dependency = &g_array_index(task->depends_on, Dependency, i);
        const Task *other = job->tasks->pdata[dependency->index];

        json_array_append_new(depends_on, json_pack("{s:s, s:s*}", "task_key", other->key,
                                                    "outcome", branch_name(dependency->branch)));
    }
    return json_pack("{s:o*, s:s}", "depends_on", depends_on, "run_if", run_if_names[task->run_if]);
}

static json_t *task_to_json(const TaskRecord *task) {
    json_t *object = json_pack("{s:s, s:I, s:I}", "task_key", task->key, "run_id",
                               (json_int_t)task->id, "attempt_number", (json_int_t)task->attempt);

    json_object_update(object, task->settings);
    if (task->loop_id)
        json_object_set_new(object, "iteration", json_integer(task->iteration));
    if (task->mocked)
        json_object_set_new(object, "mocked", json_true());
    if (task->branch != BRANCH_NONE)
        json_object_set_new(object, "condition_task",
                            json_pack("{s:s}", "outcome", branch_name(task->branch)));
    if (task->child_run_id)
        json_object_set_new(object, "run_job_output",
                            json_pack("{s:I}", "run_id", (json_int_t)task->child_run_id));
    return object_add_state(object, &task->state);
}

static json_t *tasks_to_json(const GArray *tasks) {
    g_autoptr(GHashTable) by_id = g_hash_table_new(g_int64_hash, g_int64_equal);
    json_t *list = json_array();

    for (guint i = 0; i < tasks->len; i++) {
        TaskRecord *task = &g_array_index(tasks, TaskRecord, i);
        json_t *loop = g_hash_table_lookup(by_id, &task->loop_id);
        json_t *item = task_to_json(task);

        if (loop && !json_object_get(loop, "iterations"))
            json_object_set_new(loop, "iterations", json_array());
        g_hash_table_insert(by_id, &task->id, item);
        json_array_append_new(loop ? json_object_get(loop, "iterations") : list, item);
    }
    return list;
}

static json_t *repair_history_to_json(const RunRecord *run, const GArray *tasks,
                                      const GArray *endings) {
    json_t *history = json_array();
    RunState latest = run->state;

    if (run->repair_count > 0)
        latest.start_ms = run->repair_ms;
    for (guint i = 0; i <= endings->len; i++) {
        json_t *item = json_pack("{s:s, s:o*, s:[]}", "type", i == 0 ? "ORIGINAL" : "REPAIR", "id",
                                 i == 0 ? NULL : json_integer(i), "task_run_ids");
        const RunState *state = i < endings->len ? &g_array_index(endings, RunState, i) : &latest;

        json_array_append_new(history, object_add_state(item, state));
    }
    for (guint i = 0; i < tasks->len; i++) {
        const TaskRecord *task = &g_array_index(tasks, TaskRecord, i);
        json_t *ids = json_object_get(json_array_get(history, task->repair), "task_run_ids");

        if (!task->loop_id)
            json_array_append_new(ids, json_integer(task->id));
    }
    return history;
}

json_t *run_to_json(const RunRecord *run, const GArray *tasks, const GArray *endings,
                    RunView view) {
    json_t *object = json_pack(
        "{s:I, s:I, s:I, s:s, s:s, s:s, s:o, s:I, s:O*}", "run_id", (json_int_t)run->id, "job_id",
        (json_int_t)run->job_id, "number_in_job", (json_int_t)run->id, "run_name", run->name,
        "run_type", run->submitted ? "SUBMIT_RUN" : "JOB_RUN", "trigger",
        run_cause_name(run->cause), "run_as_user_name", text_to_json(run->run_as), "file_count",
        (json_int_t)run->file_count, "job_parameters", run->parameters);

    json_object_set_new(object, "original_attempt_run_id", json_integer(run->id));
    json_object_set_new(object, "creator_user_name", text_to_json(run->creator ?: run->run_as));
    json_object_set(object, "overriding_parameters", run->overrides);
    object_add_state(object, &run->state);
    if (view != RUN_ALONE)
        json_object_set_new(object, "tasks", tasks_to_json(tasks));
    if (run->caller_id)
        json_object_set_new(object, "trigger_info",
                            json_pack("{s:I}", "run_id", (json_int_t)run->caller_id));
    if (run->cause == CAUSE_BACKFILL)
        json_object_set_new(object, "backfill_time", json_integer(run->trigger_ms));
    if (view == RUN_WITH_HISTORY || (run->repair_count > 0 && view != RUN_ALONE))
        json_object_set_new(object, "repair_history", repair_history_to_json(run, tasks, endings));
    for (guint i = 0; i < tasks->len; i++)
        if (g_array_index(tasks, TaskRecord, i).mocked)
            json_object_set_new(object, "mocked", json_true());
    return object;
}
