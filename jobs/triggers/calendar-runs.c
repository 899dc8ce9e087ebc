/* Calendar triggers at work in the scheduler: the runs that they start, and what the log says. */

#include <inttypes.h>

#include "landfall/util/log.h"
#include "landfall/util/timestamp.h"
#include "scheduler-private.h"

void job_state_log_calendar(const JobState *state) {
    const CalendarState *timer = &state->record.calendar;
    const Calendar *calendar = &state->job->calendar;

    if (calendar->kind == CALENDAR_NONE)
        return;
    if (state->record.paused)
        log_info("%s: runs %s, once it is resumed", state->key, calendar->summary);
    else if (timer->due_ms == TIME_NONE)
        log_warning("%s: the schedule %s never fires again", state->key, calendar->summary);
    else
        log_info("%s: runs %s; next due at %s", state->key, calendar->summary,
                 timestamp_text(timer->due_ms).text);
}

int calendar_start_run(Scheduler *scheduler, JobState *state, GError **error) {
    const Calendar *calendar = &state->job->calendar;
    bool continuous = calendar->kind == CALENDAR_CONTINUOUS;
    CalendarState timer = state->record.calendar;
    int64_t due_ms = timer.due_ms;
    int64_t time_ms = calendar_fire(calendar, &timer, scheduler_now_ms(scheduler));

    int r = run_start_timed(scheduler, state, continuous ? CAUSE_CONTINUOUS : CAUSE_PERIODIC,
                            time_ms, &timer, error);
    if (r < 0)
        return r;

    if (!continuous && time_ms != due_ms)
        log_warning("%s: the times from %s to %s were missed, and get one run between them",
                    state->key, timestamp_text(due_ms).text, timestamp_text(time_ms).text);
    if (timer.due_ms == TIME_NONE)
        job_state_log_calendar(state);
    return 0;
}

void calendar_note_end(Scheduler *scheduler, JobState *state, const RunRecord *run) {
    RunResult result = run->state.result;

    /* A run that ends with the daemon has not failed: the timer stays due, for the next start. */
    if (run->cause != CAUSE_CONTINUOUS || scheduler->stopping || !state->job ||
        state->job->calendar.kind != CALENDAR_CONTINUOUS)
        return;

    change_touch(scheduler, state);
    calendar_run_ended(&state->record.calendar,
                       !result_is_success(result) && result != RESULT_CANCELED, run->state.start_ms,
                       run->state.end_ms);
}

void job_state_announce_restart(JobState *state) {
    int64_t failures = state->record.calendar.failures;
    int64_t fire_ms = state->plan.fire_ms;

    if (failures == 0 || fire_ms == TIME_NONE || fire_ms == state->announced.plan.fire_ms)
        return;
    state->announced.plan = state->plan;
    log_warning("%s: %" PRId64 " failure%s in a row; starts again at %s", state->key, failures,
                plural(failures), timestamp_text(fire_ms).text);
}

int calendars_follow_clock(Scheduler *scheduler, GError **error) {
    int64_t now_ms = scheduler_now_ms(scheduler);

    if (scheduler->latest_ms - now_ms <= CALENDAR_CORRECTION_MS) {
        scheduler->latest_ms = MAX(scheduler->latest_ms, now_ms);
        return 0;
    }

    int r = change_begin(scheduler, error);
    if (r < 0)
        return r;
    for (guint i = 0; i < scheduler->jobs->len; i++) {
        JobState *state = scheduler->jobs->pdata[i];
        if (!state->job)
            continue;

        change_touch(scheduler, state);
        calendar_sync(&state->job->calendar, &state->record.calendar, state->record.paused, now_ms);
    }
    r = change_end(scheduler, 0, error);
    if (r < 0)
        return r;

    log_warning("the clock went back by %s; schedules go by the new time",
                duration_text(scheduler->latest_ms - now_ms).text);
    scheduler->latest_ms = now_ms;
    return 0;
}
