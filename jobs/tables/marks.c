/* Each job's marks: which of its tables have been updated since it last fired. */

#include <inttypes.h>

#include "landfall/util/crash-point.h"
#include "landfall/util/log.h"
#include "tables.h"

static int job_recount_marks(Scheduler *scheduler, JobState *state, GError **error) {
    change_touch(scheduler, state);
    return journal_count_set_marks(scheduler->config.journal, state->record.id,
                                   &state->record.updated_tables, error);
}

int tables_redefine(Scheduler *scheduler, JobState *state, const Job *job, GError **error) {
    const char *const none[] = {NULL};
    const char *const *names = job->tables ? (const char *const *)job->tables->names->pdata : none;

    if (state->job && !state->job->fault &&
        table_watch_same_tables(state->job->tables, job->tables))
        return 0;

    /* Commits bear the real time, whatever clock the triggers go by. */
    int r = journal_define_marks(scheduler->config.journal, state->record.id, names,
                                 g_get_real_time() / 1000, error);
    for (; *names; names++)
        tables_follow(scheduler, *names);
    return r < 0 ? r : job_recount_marks(scheduler, state, error);
}

static JobState *job_at(const Scheduler *scheduler, const GArray *job_ids, guint index) {
    return g_hash_table_lookup(scheduler->by_id, &g_array_index(job_ids, int64_t, index));
}

static int job_note_update(Scheduler *scheduler, JobState *state, GError **error) {
    TriggerState *trigger = &state->record.trigger;
    int64_t now_ms = scheduler_now_ms(scheduler);

    change_touch(scheduler, state);
    if (state->record.updated_tables == 0)
        trigger->first_ms = now_ms;
    trigger->last_ms = now_ms;
    return job_recount_marks(scheduler, state, error);
}

int tables_record(Scheduler *scheduler, const char *name, const TableHead *head, int64_t commit_ms,
                  GError **error) {
    g_autoptr(GArray) job_ids = g_array_new(FALSE, FALSE, sizeof(int64_t));
    Journal *journal = scheduler->config.journal;

    int r = change_begin(scheduler, error);
    if (r < 0)
        return r;
    r = journal_save_table_head(journal, name, head, error);
    if (r >= 0 && commit_ms != TIME_NONE)
        r = journal_set_marks(journal, name, commit_ms, job_ids, error);
    if (r >= 0)
        r = journal_end_baseline(journal, name, error);
    for (guint i = 0; r >= 0 && i < job_ids->len; i++)
        r = job_note_update(scheduler, job_at(scheduler, job_ids, i), error);
    if (job_ids->len > 0)
        crash_point("marks-written");
    r = change_end(scheduler, r, error);
    if (r < 0 || job_ids->len == 0)
        return r;
    crash_point("marks-committed");

    log_info("the table %s was updated, to version %" PRId64, name, head->data_version);
    for (guint i = 0; i < job_ids->len; i++)
        job_state_announce(scheduler, job_at(scheduler, job_ids, i));
    return 0;
}

TriggerPlan tables_plan(const JobState *state, TriggerConditions conditions) {
    const TableWatch *watch = state->job->tables;
    TriggerState trigger = state->record.trigger;

    trigger.pending = state->record.updated_tables >= (watch->needs_all ? watch->names->len : 1);
    trigger.ready_ms = 0;
    return trigger_plan(&watch->rules, &trigger, conditions);
}

int tables_claim(Scheduler *scheduler, const Run *run, GError **error) {
    JobRecord *record = &run->owner->record;

    change_touch(scheduler, run->owner);
    record->updated_tables = 0;
    trigger_fired(&record->trigger, 0, run->record.state.start_ms);
    return journal_claim_marks(scheduler->config.journal, record->id, run->record.id, error);
}

int tables_return(Scheduler *scheduler, JobState *state, const RunRecord *run, GError **error) {
    int r =
        journal_return_marks(scheduler->config.journal, run->job_id, run->id, MAX_RETURNS, error);

    return r < 0 ? r : job_recount_marks(scheduler, state, error);
}

int tables_trigger_state(Scheduler *scheduler, const JobState *state, json_t **result,
                         GError **error) {
    g_autoptr(GArray) marks = NULL;

    if (!state->job->tables)
        return 0;
    int r = journal_read_job_marks(scheduler->config.journal, state->record.id, &marks, error);
    if (r < 0)
        return r;

    json_t *states = json_array();
    for (guint i = 0; i < marks->len; i++) {
        const TableMark *mark = &g_array_index(marks, TableMark, i);

        json_array_append_new(states, json_pack("{s:s, s:b}", "table_name", mark->table,
                                                "has_seen_updates", mark->updated));
    }
    *result = json_pack("{s:{s:o}}", "table", "last_seen_table_states", states);
    return 0;
}
