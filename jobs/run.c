/*
 * Sees a run through its tasks to its end. Each step first decides, then commits, then acts: a task
 * is launched only once the journal has it as running, and a run ends in one transaction with what
 * becomes of its arrivals and of its trigger's timer.
 */

#include <inttypes.h>

#include "landfall/util/crash-point.h"
#include "landfall/util/log.h"
#include "landfall/util/timestamp.h"
#include "run-folder.h"
#include "run-json.h"
#include "scheduler-private.h"

/* A file that brings the daemon down must not do so for ever. */
#define MAX_RETURNS 3

RunState run_state_ending(LifeCycle life_cycle, RunResult result, const char *format, ...) {
    RunState state = {life_cycle, result};
    va_list arguments;

    va_start(arguments, format);
    g_vsnprintf(state.message, sizeof(state.message), format, arguments);
    va_end(arguments);
    return state;
}

static void run_state_end(RunState *state, const RunState *ending, int64_t now_ms) {
    int64_t start_ms = state->start_ms;

    *state = *ending;
    state->start_ms = start_ms;
    state->end_ms = now_ms;
}

void run_stir(Scheduler *scheduler, Run *run) {
    if (!run->stirred)
        g_queue_push_tail(&scheduler->stirred, run);
    run->stirred = true;
}

void run_interrupt(Scheduler *scheduler, Run *run, const RunState *interruption) {
    run->interruption = *interruption;
    for (guint i = 0; i < run->job->tasks->len; i++)
        if (run->tasks[i].launched)
            scheduler->launcher->stop(run->tasks[i].launched);
    run_stir(scheduler, run);
}

/* Moves a task that has not ended to its next state, if it can go on. */
static void task_run_decide(TaskRun *task, int64_t now_ms) {
    const Run *run = task->run;
    const GArray *depends_on = task->task->depends_on;
    RunState *state = &task->record.state;
    const TaskRun *failed = NULL;

    if (state->life_cycle == LIFE_RUNNING) {
        if (run_state_ended(&task->verdict))
            run_state_end(state, &task->verdict, now_ms);
        return;
    }
    if (run_state_ended(&run->interruption)) {
        run_state_end(state, &run->interruption, now_ms);
        return;
    }

    for (guint i = 0; i < depends_on->len; i++) {
        const TaskRun *dependency = &run->tasks[g_array_index(depends_on, guint, i)];
        if (!run_state_ended(&dependency->record.state))
            return;
        if (dependency->record.state.result != RESULT_SUCCESS)
            failed = dependency;
    }

    if (failed) {
        RunState skipped = run_state_ending(LIFE_SKIPPED, RESULT_UPSTREAM_FAILED,
                                            "task %s did not succeed", failed->task->key);
        run_state_end(state, &skipped, now_ms);
    } else {
        *state = (RunState){.life_cycle = LIFE_RUNNING, .start_ms = now_ms};
    }
}

/* How a run ends whose tasks all have. */
static RunState run_judge(const Run *run) {
    const TaskRecord *culprit = NULL;

    for (guint i = 0; i < run->job->tasks->len; i++) {
        const TaskRecord *task = &run->tasks[i].record;
        if (task->state.result != RESULT_SUCCESS && task->state.life_cycle != LIFE_SKIPPED &&
            (!culprit || task->state.life_cycle == LIFE_INTERNAL_ERROR))
            culprit = task;
    }

    if ((culprit || run->record.state.life_cycle == LIFE_QUEUED) &&
        run_state_ended(&run->interruption))
        return run->interruption;
    if (!culprit)
        return (RunState){LIFE_TERMINATED, RESULT_SUCCESS};
    return run_state_ending(culprit->state.life_cycle, RESULT_FAILED, "task %s failed: %s",
                            culprit->key, culprit->state.message);
}

static void run_decide(Run *run, int64_t now_ms) {
    const GArray *order = run->job->task_order;
    bool ended = true;

    for (guint i = 0; i < order->len; i++) {
        TaskRun *task = &run->tasks[g_array_index(order, guint, i)];
        if (!run_state_ended(&task->record.state))
            task_run_decide(task, now_ms);
        ended = ended && run_state_ended(&task->record.state);
    }
    if (ended) {
        RunState ending = run_judge(run);
        run_state_end(&run->record.state, &ending, now_ms);
    }
}

static bool task_run_changed(const TaskRun *task) {
    return task->record.state.life_cycle != task->saved.life_cycle;
}

static int run_return_files(Scheduler *scheduler, JobState *state, const RunRecord *run,
                            int64_t *kept, GError **error) {
    Journal *journal = scheduler->config.journal;
    int64_t pending = 0;

    int r = journal_return_claims(journal, run->id, MAX_RETURNS, kept, error);
    /* The url may have changed while it ran. */
    if (r >= 0)
        r = journal_confine_pending(journal, run->job_id,
                                    state->watch ? state->watch->folder : NULL, error);
    if (r >= 0)
        r = journal_count_pending(journal, run->job_id, &pending, error);
    trigger_recount(&state->record.trigger, pending, run->state.end_ms);
    return r;
}

/* `kept` is how many arrivals stay with the run as unprocessed. */
static int run_save_end(Scheduler *scheduler, JobState *state, const RunRecord *run, int64_t *kept,
                        GError **error) {
    Journal *journal = scheduler->config.journal;

    calendar_note_end(scheduler, state, run);
    int r = journal_save_run(journal, run, error);
    if (r < 0 || run->cause != CAUSE_FILE_ARRIVAL)
        return r;

    change_touch(scheduler, state);
    trigger_run_ended(&state->record.trigger, run->state.end_ms);
    if (run->state.result == RESULT_SUCCESS)
        return journal_mark_processed(journal, run->id, error);
    if (run->state.life_cycle == LIFE_INTERNAL_ERROR)
        return run_return_files(scheduler, state, run, kept, error);
    *kept = run->file_count;
    return 0;
}

static int run_save(Scheduler *scheduler, Run *run, int64_t *kept, GError **error) {
    int r = change_begin(scheduler, error);
    if (r < 0)
        return r;

    for (guint i = 0; r >= 0 && i < run->job->tasks->len; i++)
        if (task_run_changed(&run->tasks[i]))
            r = journal_save_task(scheduler->config.journal, &run->tasks[i].record, error);
    if (r >= 0 && run_state_ended(&run->record.state)) {
        r = run_save_end(scheduler, run->owner, &run->record, kept, error);
        crash_point("run-end-written");
    }
    return change_end(scheduler, r, error);
}

/* Such as "FAILED after 2s: exit status 1". */
static char *run_state_describe(const RunState *state) {
    bool timed = state->start_ms > 0 && state->end_ms > state->start_ms;

    return g_strconcat(run_state_name(state), timed ? " after " : "",
                       timed ? duration_text(state->end_ms - state->start_ms).text : "",
                       *state->message ? ": " : "", state->message, NULL);
}

static void run_log_end(const JobState *state, const RunRecord *run, int64_t kept) {
    g_autofree char *ending = run_state_describe(&run->state);

    log_message(run->state.result == RESULT_FAILED ? LOG_LEVEL_WARNING : LOG_LEVEL_INFO,
                "%s: run %" PRId64 " ended: %s", state->key, run->id, ending);
    if (kept > 0)
        log_warning("%s: %" PRId64 " file%s of run %" PRId64 " stay%s unprocessed%s", state->key,
                    kept, plural(kept), run->id, kept == 1 ? "s" : "",
                    run->state.life_cycle == LIFE_INTERNAL_ERROR ? ", cut off too often" : "");
}

/* Does what the saved states of the tasks now call for. */
static void run_act(Scheduler *scheduler, Run *run) {
    for (guint i = 0; i < run->job->tasks->len; i++) {
        TaskRun *task = &run->tasks[i];
        if (!task_run_changed(task))
            continue;

        task->saved = task->record.state;
        if (task->saved.life_cycle == LIFE_RUNNING) {
            task_run_launch(scheduler, task);
        } else {
            g_autofree char *ending = run_state_describe(&task->saved);
            log_info("%s: task %s of run %" PRId64 " ended: %s", run->owner->key, task->task->key,
                     run->record.id, ending);
        }
    }
}

static void run_retire(Scheduler *scheduler, Run *run) {
    JobState *state = run->owner;

    if (!g_queue_remove(&state->queue, run)) {
        state->running--;
        state->running_triggered -= run->record.cause == CAUSE_FILE_ARRIVAL;
    }
    g_hash_table_remove(scheduler->runs, &run->record.id);
    scheduler->ended_count++;

    if (state->queue.length > 0)
        run_stir(scheduler, g_queue_peek_head(&state->queue));
    job_state_plan(scheduler, state);
    if (!scheduler->stopping)
        job_state_announce(scheduler, state);
}

/* A disk that is full or failing is worth waiting for. Any other fault ends this run alone. */
static int run_prepare(Scheduler *scheduler, Run *run, GError **error) {
    if (run->has_folder || run->job->tasks->len == 0 || run_state_ended(&run->interruption))
        return 0;

    g_autoptr(Policy) policy = authority_policy(scheduler->config.authority);
    os_user_clear(&run->user);
    run->user = os_user_describe(os_user_choose(policy, run->record.run_as));

    g_autoptr(GError) problem = NULL;
    int r = run_folder_create(&scheduler->config, run->record.id, &run->user, &problem);
    crash_point("run-folder-made");
    if (r == -ENOSPC || r == -EDQUOT || r == -EIO) {
        g_propagate_error(error, g_steal_pointer(&problem));
        return r;
    }

    run->has_folder = r >= 0;
    if (problem)
        run->interruption =
            run_state_ending(LIFE_INTERNAL_ERROR, RESULT_FAILED, "%s", problem->message);
    return 0;
}

int run_advance(Scheduler *scheduler, Run *run, GError **error) {
    const RunState before = run->record.state;
    int64_t kept = 0;

    if (before.life_cycle == LIFE_QUEUED && !run_state_ended(&run->interruption))
        return run_dequeue(scheduler, run->owner, error);

    int r = run_prepare(scheduler, run, error);
    if (r < 0)
        return r;

    run_decide(run, scheduler_now_ms(scheduler));
    r = run_save(scheduler, run, &kept, error);
    if (r < 0) {
        run->record.state = before;
        for (guint i = 0; i < run->job->tasks->len; i++)
            run->tasks[i].record.state = run->tasks[i].saved;
        return r;
    }

    run_act(scheduler, run);
    if (run_state_ended(&run->record.state)) {
        crash_point("run-end-committed");
        run_log_end(run->owner, &run->record, kept);
        run_retire(scheduler, run);
    }
    return 0;
}

static int run_recover(Scheduler *scheduler, RunRecord *run, GError **error) {
    const RunState cut_off =
        run_state_ending(LIFE_INTERNAL_ERROR, RESULT_FAILED, "cut off when the daemon died");
    JobState *state = g_hash_table_lookup(scheduler->by_id, &run->job_id);
    Journal *journal = scheduler->config.journal;
    int64_t now_ms = scheduler_now_ms(scheduler);
    g_autoptr(GArray) tasks = NULL;
    int64_t kept = 0;

    if (!state)
        return error_set(error, EIO, "the journal is damaged: run %" PRId64 " has no job", run->id);
    if (run->state.life_cycle == LIFE_RUNNING)
        task_runs_sweep(scheduler, run->id);

    int r = change_begin(scheduler, error);
    if (r < 0)
        return r;
    r = journal_read_tasks(journal, run->id, &tasks, error);
    for (guint i = 0; r >= 0 && i < tasks->len; i++) {
        TaskRecord *task = &g_array_index(tasks, TaskRecord, i);
        if (!run_state_ended(&task->state)) {
            run_state_end(&task->state, &cut_off, now_ms);
            r = journal_save_task(journal, task, error);
        }
    }
    run_state_end(&run->state, &cut_off, now_ms);
    if (r >= 0)
        r = run_save_end(scheduler, state, run, &kept, error);
    crash_point("recovery-written");
    r = change_end(scheduler, r, error);

    if (r >= 0)
        run_log_end(state, run, kept);
    return r;
}

int runs_recover(Scheduler *scheduler, GError **error) {
    g_autoptr(GArray) runs = NULL;

    int r = journal_read_active_runs(scheduler->config.journal, &runs, error);
    for (guint i = 0; r >= 0 && i < runs->len; i++)
        r = run_recover(scheduler, &g_array_index(runs, RunRecord, i), error);
    return r;
}
