/* How runs come to be: fired by a trigger, asked for by hand, or let out of the queue. */

#include <inttypes.h>

#include "landfall/util/crash-point.h"
#include "landfall/util/log.h"
#include "landfall/util/timestamp.h"
#include "scheduler-private.h"

#define MAX_QUEUED_RUNS 1000

void run_free(Run *run) {
    job_unref(run->job);
    run_record_clear(&run->record);
    os_user_clear(&run->user);
    g_free(run->tasks);
    g_free(run);
}

G_DEFINE_AUTOPTR_CLEANUP_FUNC(Run, run_free)

static json_t *parameters_list(const Job *job, const json_t *given) {
    json_t *list = json_array();
    const char *name;
    json_t *fallback;

    json_object_foreach(job->parameters, name, fallback) {
        json_array_append_new(list, json_pack("{s:s, s:s, s:s*}", "name", name, "default",
                                              json_string_value(fallback), "value",
                                              json_string_value(json_object_get(given, name))));
    }
    return list;
}

static Run *run_new(Scheduler *scheduler, JobState *state, RunCause cause, const json_t *given) {
    const Job *job = state->job;
    Run *run = g_new0(Run, 1);

    run->owner = state;
    run->job = job_ref(state->job);
    run->record = (RunRecord){
        .job_id = state->record.id,
        .name = g_strdup(job->name),
        .run_as = state->run_as,
        .cause = cause,
        .trigger_ms = scheduler_now_ms(scheduler),
        .parameters = parameters_list(job, given),
        .state = {.life_cycle = LIFE_RUNNING, .start_ms = scheduler_now_ms(scheduler)},
    };

    run->tasks = g_new(TaskRun, job->tasks->len);
    for (guint i = 0; i < job->tasks->len; i++) {
        const Task *task = job->tasks->pdata[i];
        const RunState blocked = {.life_cycle = LIFE_BLOCKED};
        run->tasks[i] = (TaskRun){run, task, {.key = task->key, .state = blocked}, blocked};
    }
    return run;
}

static int run_insert(Scheduler *scheduler, Run *run, GError **error) {
    Journal *journal = scheduler->config.journal;
    guint count = run_state_ended(&run->record.state) ? 0 : run->job->tasks->len;

    int r = journal_add_run(journal, &run->record, error);
    for (guint i = 0; r >= 0 && i < count; i++)
        r = journal_add_task(journal, run->record.id, &run->tasks[i].record, error);
    return r;
}

/* The journal has it as running. */
static void run_begin(Scheduler *scheduler, Run *run) {
    const RunRecord *record = &run->record;
    JobState *state = run->owner;

    if (record->cause == CAUSE_FILE_ARRIVAL)
        log_info("%s: run %" PRId64 " started with %" PRId64 " file%s, as %s", state->key,
                 record->id, record->file_count, plural(record->file_count), record->run_as);
    else if (record->cause == CAUSE_PERIODIC || record->cause == CAUSE_CONTINUOUS)
        log_info("%s: run %" PRId64 " started for %s, as %s", state->key, record->id,
                 timestamp_text(record->trigger_ms).text, record->run_as);
    else
        log_info("%s: run %" PRId64 " started by hand, as %s", state->key, record->id,
                 record->run_as);

    state->running++;
    state->running_triggered += record->cause == CAUSE_FILE_ARRIVAL;
    job_state_plan(scheduler, state);
    run_stir(scheduler, run);
}

static int run_claim(Scheduler *scheduler, Run *run, GError **error) {
    Journal *journal = scheduler->config.journal;
    RunRecord *record = &run->record;
    TriggerState *trigger = &run->owner->record.trigger;
    int64_t now_ms = record->state.start_ms;

    change_touch(scheduler, run->owner);
    int r = journal_claim(journal, record->job_id, record->id, now_ms, &record->file_count, error);
    if (r >= 0)
        r = journal_earliest_ready(journal, record->job_id, &trigger->ready_ms, error);
    if (r >= 0)
        r = journal_save_run(journal, record, error);
    trigger_fired(trigger, record->file_count, now_ms);
    return r;
}

int run_fire(Scheduler *scheduler, JobState *state, GError **error) {
    job_state_check_access(scheduler, state);
    if (state->denial)
        return 0;

    g_autoptr(Run) run = run_new(scheduler, state, CAUSE_FILE_ARRIVAL, NULL);
    int r = change_begin(scheduler, error);
    if (r < 0)
        return r;
    r = run_insert(scheduler, run, error);
    if (r >= 0)
        r = run_claim(scheduler, run, error);
    crash_point("claim-written");
    r = change_end(scheduler, r, error);
    if (r < 0)
        return r;
    crash_point("claim-committed");

    /* The next file that has to wait is news again. */
    if (state->announced.plan.reason != WAIT_BUSY)
        state->announced = (Announcement){0};
    g_hash_table_insert(scheduler->runs, &run->record.id, run);
    run_begin(scheduler, g_steal_pointer(&run));
    return 0;
}

int run_dequeue(Scheduler *scheduler, JobState *state, GError **error) {
    Run *run;

    while (!scheduler->stopping && (run = g_queue_peek_head(&state->queue)) &&
           state->running < (state->job ?: run->job)->max_concurrent_runs) {
        RunRecord started = run->record;

        started.state = (RunState){.life_cycle = LIFE_RUNNING, .start_ms = started.state.start_ms};
        int r = journal_save_run(scheduler->config.journal, &started, error);
        if (r < 0)
            return r;
        run->record = started;
        run_begin(scheduler, g_queue_pop_head(&state->queue));
    }
    return 0;
}

static int parameters_check(const Job *job, const json_t *given, GError **error) {
    const char *name;
    json_t *value;

    if (given && !json_is_object(given))
        return error_set(error, EINVAL, "the parameters must be an object of strings");

    json_object_foreach((json_t *)given, name, value) {
        int r = job_check_parameter(job, name, error);
        if (r < 0)
            return r;
        if (!json_is_string(value) ||
            g_utf8_strlen(json_string_value(value), -1) > JOB_MAX_PARAMETER_LENGTH)
            return error_set(error, EINVAL,
                             "the parameter '%s' must be a string of at most %d characters", name,
                             JOB_MAX_PARAMETER_LENGTH);
    }
    return 0;
}

/* Queues or skips a run for which its job has no room. */
static void run_defer(Run *run) {
    RunState *state = &run->record.state;
    unsigned most = run->job->max_concurrent_runs;
    bool queue = run->job->queue && most > 0;

    if (queue && run->owner->queue.length < MAX_QUEUED_RUNS) {
        state->life_cycle = LIFE_QUEUED;
    } else {
        state->life_cycle = LIFE_SKIPPED;
        state->result = RESULT_TOO_MANY_RUNS;
        state->end_ms = state->start_ms;
    }
    g_snprintf(state->message, sizeof(state->message), "the job may have %u run%s at a time%s",
               most, plural(most),
               queue && run_state_ended(state) ? ", and its queue is full" : "");
}

/* Takes `run`. */
static void run_admit(Scheduler *scheduler, Run *run) {
    const RunState *state = &run->record.state;

    if (state->life_cycle != LIFE_RUNNING)
        log_info("%s: run %" PRId64 " is %s: %s", run->owner->key, run->record.id,
                 state->life_cycle == LIFE_QUEUED ? "queued" : "skipped", state->message);
    if (run_state_ended(state)) {
        run_free(run);
        return;
    }

    g_hash_table_insert(scheduler->runs, &run->record.id, run);
    if (state->life_cycle == LIFE_QUEUED)
        g_queue_push_tail(&run->owner->queue, run);
    else
        run_begin(scheduler, run);
}

int run_start_timed(Scheduler *scheduler, JobState *state, RunCause cause, int64_t trigger_ms,
                    const CalendarState *timer, GError **error) {
    g_autoptr(Run) run = run_new(scheduler, state, cause, NULL);

    run->record.trigger_ms = trigger_ms;
    if (state->running + state->queue.length >= state->job->max_concurrent_runs)
        run_defer(run);

    int r = change_begin(scheduler, error);
    if (r < 0)
        return r;
    change_touch(scheduler, state);
    state->record.calendar = *timer;
    r = run_insert(scheduler, run, error);
    crash_point("timed-run-written");
    r = change_end(scheduler, r, error);
    if (r < 0)
        return r;
    crash_point("timed-run-committed");

    run_admit(scheduler, g_steal_pointer(&run));
    return 0;
}

int scheduler_run_now(Scheduler *scheduler, int64_t job_id, const json_t *parameters,
                      int64_t *run_id, GError **error) {
    MUTEX_GUARD(&scheduler->lock);
    JobState *state;

    int r = scheduler_check_running(scheduler, error);
    if (r >= 0)
        r = scheduler_pass(scheduler, error);
    if (r >= 0)
        r = job_table_find(scheduler, job_id, &state, error);
    if (r >= 0)
        r = parameters_check(state->job, parameters, error);
    if (r < 0)
        return r;

    g_autoptr(Run) run = run_new(scheduler, state, CAUSE_ONE_TIME, parameters);
    if (state->running + state->queue.length >= state->job->max_concurrent_runs)
        run_defer(run);

    r = change_begin(scheduler, error);
    if (r >= 0)
        r = change_end(scheduler, run_insert(scheduler, run, error), error);
    if (r < 0)
        return r;

    *run_id = run->record.id;
    run_admit(scheduler, g_steal_pointer(&run));
    (void)scheduler_pass(scheduler, NULL);
    return 0;
}
