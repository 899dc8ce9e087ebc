#include "run-json.h"

#include "landfall/util/text.h"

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
};

static const struct {
    const char *name;
    const char *code;
    const char *type;
} results[] = {
    [RESULT_SUCCESS] = {"SUCCESS", "SUCCESS", "SUCCESS"},
    [RESULT_FAILED] = {"FAILED", "RUN_EXECUTION_ERROR", "CLIENT_ERROR"},
    [RESULT_CANCELED] = {"CANCELED", "USER_CANCELED", "CLIENT_ERROR"},
    [RESULT_UPSTREAM_FAILED] = {"UPSTREAM_FAILED", "SKIPPED", "CLIENT_ERROR"},
    [RESULT_TOO_MANY_RUNS] = {"MAXIMUM_CONCURRENT_RUNS_REACHED", "MAX_CONCURRENT_RUNS_EXCEEDED",
                              "CLIENT_ERROR"},
};

const char *run_cause_name(RunCause cause) {
    static const char *const names[] = {
        [CAUSE_ONE_TIME] = "ONE_TIME",
        [CAUSE_FILE_ARRIVAL] = "FILE_ARRIVAL",
        [CAUSE_PERIODIC] = "PERIODIC",
        [CAUSE_CONTINUOUS] = "CONTINUOUS",
    };

    return names[cause];
}

const char *run_state_name(const RunState *state) {
    bool has_result = run_state_ended(state) && state->life_cycle != LIFE_INTERNAL_ERROR;

    return has_result ? results[state->result].name : life_cycles[state->life_cycle].name;
}

static json_t *state_to_json(const RunState *state) {
    return json_pack("{s:s, s:s*, s:o, s:b, s:s*}", "life_cycle_state",
                     life_cycles[state->life_cycle].name, "result_state",
                     results[state->result].name, "state_message", text_to_json(state->message),
                     "user_cancelled_or_timedout", state->result == RESULT_CANCELED, "queue_reason",
                     state->life_cycle == LIFE_QUEUED ? state->message : NULL);
}

static json_t *status_to_json(const RunState *state) {
    json_t *status = json_pack("{s:s}", "state", life_cycles[state->life_cycle].status);
    bool internal = state->life_cycle == LIFE_INTERNAL_ERROR;

    if (state->life_cycle == LIFE_QUEUED)
        json_object_set_new(status, "queue_details",
                            json_pack("{s:s, s:s}", "code", "MAX_CONCURRENT_RUNS_REACHED",
                                      "message", state->message));
    if (run_state_ended(state))
        json_object_set_new(status, "termination_details",
                            json_pack("{s:s, s:s, s:o}", "code",
                                      internal ? "INTERNAL_ERROR" : results[state->result].code,
                                      "type",
                                      internal ? "INTERNAL_ERROR" : results[state->result].type,
                                      "message", text_to_json(state->message)));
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

json_t *run_to_json(const RunRecord *run, const GArray *tasks) {
    json_t *list = json_array();
    bool mocked = false;

    for (guint i = 0; i < tasks->len; i++) {
        const TaskRecord *task = &g_array_index(tasks, TaskRecord, i);
        json_t *item = json_pack("{s:s, s:I, s:i}", "task_key", task->key, "run_id",
                                 (json_int_t)task->id, "attempt_number", 0);
        if (task->mocked)
            json_object_set_new(item, "mocked", json_true());
        mocked = mocked || task->mocked;
        json_array_append_new(list, object_add_state(item, &task->state));
    }

    json_t *object =
        json_pack("{s:I, s:I, s:I, s:s, s:s, s:s, s:o, s:I, s:O*}", "run_id", (json_int_t)run->id,
                  "job_id", (json_int_t)run->job_id, "number_in_job", (json_int_t)run->id,
                  "run_name", run->name, "run_type", "JOB_RUN", "trigger",
                  run_cause_name(run->cause), "run_as_user_name", text_to_json(run->run_as),
                  "file_count", (json_int_t)run->file_count, "job_parameters", run->parameters);
    json_object_set_new(object_add_state(object, &run->state), "tasks", list);
    if (mocked)
        json_object_set_new(object, "mocked", json_true());
    return object;
}
