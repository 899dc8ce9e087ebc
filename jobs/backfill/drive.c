/*
 * Starts the slices of backfills. It goes by the journal alone, so a restart has nothing to
 * restore. A slice never queues, and is considered only at the end of a pass, when every live run
 * that was due has had its chance at the job's free places.
 */

#include "backfill-private.h"
#include "landfall/util/crash-point.h"
#include "landfall/util/text.h"

const char *backfill_held_reason(const Scheduler *scheduler, const Backfill *backfill) {
    const JobState *state = g_hash_table_lookup(scheduler->by_id, &backfill->job_id);

    if (!state || !state->job)
        return "the job is missing from the job files";
    /* Whoever asked, perhaps with parameters, may have no say over the new principal. */
    if (state->run_as != backfill->run_as)
        return "the job now runs as another principal; ask for the backfill again to go on";
    if (state->job->max_concurrent_runs == 0)
        return "max_concurrent_runs is 0";
    if (state->job->calendar.kind == CALENDAR_CONTINUOUS && !state->record.paused)
        return "the job runs continuously; pause it to make room";
    return state->denial;
}

int backfill_fill_parameters(const json_t *parameters, int64_t start_ms, json_t **given,
                             GError **error) {
    g_autoptr(json_t) values = json_object();
    const char *name;
    json_t *value;

    json_object_foreach((json_t *)parameters, name, value) {
        g_autofree char *text = NULL;

        int r = references_replace_backfill(start_ms, json_string_value(value), &text, error);
        if (r < 0) {
            g_prefix_error(error, "in the parameter '%s': ", name);
            return r;
        }
        json_object_set_new(values, name, text_to_json(text));
    }
    *given = g_steal_pointer(&values);
    return 0;
}

static int slice_start(Scheduler *scheduler, JobState *state, const Backfill *backfill,
                       const Slice *slice, GError **error) {
    Journal *journal = scheduler->config.journal;
    g_autoptr(json_t) given = NULL;

    int r = backfill_fill_parameters(backfill->parameters, slice->start_ms, &given, error);
    if (r < 0)
        return r;
    g_autoptr(Run) run = run_new(scheduler, state, CAUSE_BACKFILL, given);
    run->record.trigger_ms = slice->start_ms;

    r = change_begin(scheduler, error);
    if (r < 0)
        return r;
    r = run_insert(scheduler, run, error);
    if (r >= 0)
        r = journal_start_slice(journal, slice, &run->record, error);
    if (r >= 0)
        r = journal_save_run(journal, &run->record, error);
    crash_point("slice-written");
    r = change_end(scheduler, r, error);
    if (r < 0)
        return r;
    crash_point("slice-committed");

    run_admit(scheduler, g_steal_pointer(&run));
    scheduler->slices_started = true;
    return 0;
}

static int backfill_advance(Scheduler *scheduler, const Backfill *backfill, GError **error) {
    JobState *state = g_hash_table_lookup(scheduler->by_id, &backfill->job_id);

    while (!backfill_held_reason(scheduler, backfill) &&
           state->running + state->queue.length < state->job->max_concurrent_runs) {
        Slice slice;

        int r = journal_next_slice(scheduler->config.journal, backfill, &slice, error);
        if (r < 0 || slice.number == 0)
            return r;

        job_state_check_access(scheduler, state);
        r = state->denial ? 0 : slice_start(scheduler, state, backfill, &slice, error);
        if (r < 0)
            return r;
    }
    return 0;
}

int backfills_advance(Scheduler *scheduler, GError **error) {
    g_autoptr(GArray) backfills = NULL;

    scheduler->slices_started = false;
    if (scheduler->no_slice_waits || scheduler->stopping)
        return 0;

    int r = journal_read_waiting_backfills(scheduler->config.journal, &backfills, error);
    if (r < 0)
        return r;
    scheduler->no_slice_waits = backfills->len == 0;
    for (guint i = 0; r >= 0 && i < backfills->len; i++)
        r = backfill_advance(scheduler, &g_array_index(backfills, Backfill, i), error);

    /* The next pass takes them on, so even slices that end at once let new arrivals in between. */
    if (scheduler->slices_started)
        scheduler_wake(scheduler);
    return r;
}

int backfill_note_end(Scheduler *scheduler, const RunRecord *run, int most_returns,
                      GError **error) {
    scheduler->no_slice_waits = false;
    return journal_end_slice(scheduler->config.journal, run, most_returns, error);
}
