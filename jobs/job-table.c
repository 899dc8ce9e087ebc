/* The jobs that the scheduler knows: loading, replacing, finding and pausing them. */

#include <inttypes.h>

#include "alerts/alerts.h"
#include "delivery/deliveries.h"
#include "landfall/util/log.h"
#include "landfall/util/spelling.h"
#include "scheduler-private.h"
#include "tables/tables.h"

static void job_table_add(Scheduler *scheduler, JobState *state) {
    g_ptr_array_add(scheduler->jobs, state);
    g_hash_table_insert(scheduler->by_key, state->key, state);
    g_hash_table_insert(scheduler->by_id, &state->record.id, state);
}

static int job_table_restore(const char *key, const char *watch, const JobRecord *record,
                             void *scheduler, GError **error) {
    JobState *state = job_state_new(key, record);

    job_table_add(scheduler, state);
    return watch ? watch_restore(watch, &state->watch, error) : 0;
}

int job_table_load(Scheduler *scheduler, GError **error) {
    int r = journal_read_jobs(scheduler->config.journal, job_table_restore, scheduler, error);

    intake_index_watchers(scheduler);
    return r;
}

int job_table_find(Scheduler *scheduler, int64_t job_id, JobState **result, GError **error) {
    JobState *state = g_hash_table_lookup(scheduler->by_id, &job_id);

    if (!state || !state->job)
        return error_set(error, ENOENT, "there is no job %" PRId64 "; `landfall jobs` lists them",
                         job_id);
    *result = state;
    return 0;
}

static const char *watch_folder(const Watch *watch) {
    return watch ? watch->folder : NULL;
}

/*
 * Brings a job's records in line with its files. The events so far have all been taken in, under
 * the old definition, and so the files that are there already are the new one's baseline.
 */
static int job_state_define(Scheduler *scheduler, JobState *state, const Job *job, GError **error) {
    Journal *journal = scheduler->config.journal;
    g_autofree char *watch = job->watch ? watch_save(job->watch) : NULL;
    JobRecord *record = &state->record;
    int64_t pending = 0;

    change_touch(scheduler, state);
    /* `pause` and `resume` hold until the file says something new. */
    if (job->paused != record->paused_in_file)
        record->paused = record->paused_in_file = job->paused;
    calendar_sync(&job->calendar, &record->calendar, record->paused, scheduler_now_ms(scheduler));

    int r = journal_define_job(journal, job->key, watch, &record->id, error);
    if (r >= 0)
        r = tables_redefine(scheduler, state, job, error);
    if (r >= 0)
        r = deliveries_redefine(scheduler, state, job->watch, error);
    if (r < 0 || g_strcmp0(watch_folder(state->watch), watch_folder(job->watch)) == 0)
        return r;

    r = journal_confine_pending(journal, record->id, watch_folder(job->watch), error);
    if (r >= 0)
        r = journal_count_pending(journal, record->id, &pending, error);
    trigger_recount(&record->trigger, pending, scheduler_now_ms(scheduler));
    return r;
}

static int job_table_define(Scheduler *scheduler, const JobSet *jobs, GError **error) {
    g_autoptr(GPtrArray) added = g_ptr_array_new_with_free_func((GDestroyNotify)job_state_free);

    int r = change_begin(scheduler, error);
    if (r < 0)
        return r;
    for (guint i = 0; r >= 0 && i < jobs->jobs->len; i++) {
        const Job *job = jobs->jobs->pdata[i];
        JobState *state = g_hash_table_lookup(scheduler->by_key, job->key);

        if (!state) {
            state = job_state_new(job->key, &(JobRecord){.trigger = TRIGGER_STATE_INIT});
            g_ptr_array_add(added, state);
        }
        r = job_state_define(scheduler, state, job, error);
        if (r >= 0)
            r = alerts_define(scheduler, state, job, error);
    }
    r = change_end(scheduler, r, error);

    for (guint i = 0; r >= 0 && i < added->len; i++)
        job_table_add(scheduler, added->pdata[i]);
    if (r >= 0)
        g_ptr_array_set_free_func(added, NULL);
    return r;
}

static void job_state_log_definition(const JobState *state, const Job *job) {
    int64_t dropped = state->saved.trigger.pending - state->record.trigger.pending;

    if (dropped > 0)
        log_warning("%s: dropped %" PRId64 " waiting file%s that the job no longer watches",
                    state->key, dropped, plural(dropped));
    if (job->watch && (!state->job || state->record.paused != state->saved.paused ||
                       g_strcmp0(watch_folder(state->watch), job->watch->folder) != 0))
        log_info("%s: watching %s%s", state->key, job->watch->url,
                 state->record.paused ? ", paused" : "");
    if (job->tables && !(state->job && table_watch_same_tables(state->job->tables, job->tables)))
        log_info("%s: watching %s%s", state->key, job->tables->summary,
                 state->record.paused ? ", paused" : "");
}

/* `job` is NULL if it is missing from the files. */
static void job_state_adopt(Scheduler *scheduler, JobState *state, Job *job,
                            const char *default_run_as) {
    bool new_calendar = job && (!state->job || state->record.calendar.fingerprint !=
                                                   state->saved.calendar.fingerprint);

    if (job)
        job_state_log_definition(state, job);
    else if (state->job)
        log_info("%s: no longer in the job files%s", state->key,
                 state->watch ? "; its arrivals will wait for it" : "");

    g_clear_pointer(&state->job, job_unref);
    if (job) {
        state->job = job_ref(job);
        state->run_as = job->run_as ?: default_run_as;
        watch_unref(state->watch);
        state->watch = watch_ref(job->watch);
        alerts_adopt(scheduler, state);
    }
    if (new_calendar)
        job_state_log_calendar(state);
    job_state_check_access(scheduler, state);
    job_state_announce(scheduler, state);

    /* It may have room for more runs now. */
    if (state->queue.length > 0)
        run_stir(scheduler, g_queue_peek_head(&state->queue));
}

int scheduler_set_jobs(Scheduler *scheduler, JobSet *jobs, const char *default_run_as,
                       GError **error) {
    scheduler_barrier(scheduler);
    MUTEX_GUARD(&scheduler->lock);

    int r = scheduler_check_running(scheduler, error);
    if (r >= 0)
        r = intake_catch_up(scheduler, error);
    if (r >= 0)
        r = job_table_define(scheduler, jobs, error);
    if (r < 0)
        return r;

    for (guint i = 0; i < scheduler->jobs->len; i++) {
        JobState *state = scheduler->jobs->pdata[i];
        job_state_adopt(scheduler, state, g_hash_table_lookup(jobs->by_key, state->key),
                        default_run_as);
    }
    intake_index_watchers(scheduler);
    pthread_cond_broadcast(&scheduler->changed);
    scheduler_wake(scheduler);
    return 0;
}

void scheduler_policy_changed(Scheduler *scheduler) {
    MUTEX_GUARD(&scheduler->lock);

    for (guint i = 0; i < scheduler->jobs->len; i++)
        job_state_check_access(scheduler, scheduler->jobs->pdata[i]);
    alerts_follow_policy(scheduler);
    pthread_cond_broadcast(&scheduler->changed);
    scheduler_wake(scheduler);
}

static int job_table_find_name(Scheduler *scheduler, const char *name, JobState **result,
                               GError **error) {
    g_autoptr(GPtrArray) keys = g_ptr_array_new();
    JobState *found = NULL;

    for (guint i = 0; i < scheduler->jobs->len; i++) {
        JobState *state = scheduler->jobs->pdata[i];
        if (!state->job)
            continue;

        g_ptr_array_add(keys, state->key);
        if (!g_str_equal(state->job->name, name))
            continue;
        if (found)
            return error_set(error, EINVAL, "both '%s' and '%s' have the name '%s'; give a key",
                             found->key, state->key, name);
        found = state;
    }
    if (found) {
        *result = found;
        return 0;
    }

    g_ptr_array_add(keys, NULL);
    g_autofree char *hint =
        spelling_suggest(name, (const char *const *)keys->pdata, "`landfall jobs` lists them");
    return error_set(error, ENOENT, "there is no job '%s'; %s", name, hint);
}

int job_table_find_current(Scheduler *scheduler, int64_t job_id, JobState **result,
                           GError **error) {
    int r = scheduler_check_running(scheduler, error);
    if (r >= 0)
        r = scheduler_pass(scheduler, error);
    return r < 0 ? r : job_table_find(scheduler, job_id, result, error);
}

int job_table_find_runnable(Scheduler *scheduler, int64_t job_id, JobState **result,
                            GError **error) {
    JobState *state;

    int r = job_table_find_current(scheduler, job_id, &state, error);
    if (r < 0)
        return r;

    job_state_check_access(scheduler, state);
    if (state->denial)
        return error_set(error, EBUSY, "%s may not read its files: %s", state->key, state->denial);
    *result = state;
    return 0;
}

int job_table_find_named(Scheduler *scheduler, const char *name, JobState **result,
                         GError **error) {
    JobState *state = g_hash_table_lookup(scheduler->by_key, name);
    gint64 id;

    if ((!state || !state->job) && g_ascii_string_to_signed(name, 10, 1, INT64_MAX, &id, NULL))
        state = g_hash_table_lookup(scheduler->by_id, &id);
    if (!state || !state->job)
        return job_table_find_name(scheduler, name, result, error);
    *result = state;
    return 0;
}

int scheduler_find_job(Scheduler *scheduler, const char *name, int64_t *job_id, const char **run_as,
                       GError **error) {
    MUTEX_GUARD(&scheduler->lock);
    JobState *state;

    int r = job_table_find_named(scheduler, name, &state, error);
    if (r < 0)
        return r;

    *job_id = state->record.id;
    if (run_as)
        *run_as = state->run_as;
    return 0;
}

static json_t *job_state_to_json(const JobState *state) {
    int64_t fire_ms = state->plan.fire_ms;

    return json_pack("{s:I, s:s, s:s, s:s?, s:s?, s:o, s:s?, s:b, s:I, s:o, s:i}", "job_id",
                     (json_int_t)state->record.id, "key", state->key, "name", state->job->name,
                     "run_as", state->run_as, "url", state->watch ? state->watch->url : NULL,
                     "tables", table_watch_to_json(state->job->tables), "calendar",
                     state->job->calendar.summary, "paused", state->record.paused, "pending",
                     (json_int_t)job_state_pending(state), "next_fire_time",
                     fire_ms == TIME_NONE ? json_null() : json_integer(fire_ms), "active_runs",
                     (int)(state->running + state->queue.length));
}

int scheduler_list_jobs(Scheduler *scheduler, json_t **jobs, GError **error) {
    MUTEX_GUARD(&scheduler->lock);

    int r = tables_await(scheduler, error);
    if (r < 0)
        return r;

    *jobs = json_array();
    for (guint i = 0; i < scheduler->jobs->len; i++) {
        const JobState *state = scheduler->jobs->pdata[i];
        if (state->job)
            json_array_append_new(*jobs, job_state_to_json(state));
    }
    return 0;
}

int scheduler_set_paused(Scheduler *scheduler, int64_t job_id, bool paused, GError **error) {
    MUTEX_GUARD(&scheduler->lock);
    JobState *state;

    /* What was due before the call fires first, whichever thread gets there. */
    int r = tables_await(scheduler, error);
    if (r >= 0)
        r = job_table_find(scheduler, job_id, &state, error);
    if (r < 0 || state->record.paused == paused)
        return r;

    r = change_begin(scheduler, error);
    if (r < 0)
        return r;
    change_touch(scheduler, state);
    state->record.paused = paused;
    calendar_sync(&state->job->calendar, &state->record.calendar, paused,
                  scheduler_now_ms(scheduler));
    r = change_end(scheduler, 0, error);
    if (r < 0)
        return r;

    log_info("%s: %s", state->key, paused ? "paused" : "resumed");
    if (!paused)
        job_state_log_calendar(state);
    job_state_announce(scheduler, state);
    pthread_cond_broadcast(&scheduler->changed);
    (void)scheduler_pass(scheduler, NULL);
    return 0;
}

const char *scheduler_job_run_as(Scheduler *scheduler, int64_t job_id) {
    MUTEX_GUARD(&scheduler->lock);
    JobState *state;

    return job_table_find(scheduler, job_id, &state, NULL) < 0 ? NULL : state->run_as;
}

bool scheduler_runs_as_daemon(Scheduler *scheduler, int64_t job_id) {
    MUTEX_GUARD(&scheduler->lock);
    g_autoptr(Policy) policy = authority_policy(scheduler->config.authority);
    JobState *state;

    return job_table_find(scheduler, job_id, &state, NULL) < 0 ||
           os_user_choose(policy, state->run_as) == geteuid();
}
