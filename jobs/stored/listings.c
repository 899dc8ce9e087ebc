/* Jobs and runs as the Jobs API gets and lists them. */

#include "landfall/locations.h"
#include "stored.h"
#include "tables/tables.h"

#define RUNS_PER_READING 200

static json_t *job_describe(const JobState *state) {
    return json_pack("{sI so sI so so}", "job_id", (json_int_t)state->record.id, "settings",
                     job_state_settings(state), "created_time", (json_int_t)state->entry.created_ms,
                     "creator_user_name", text_to_json(state->entry.creator ?: state->run_as),
                     "run_as_user_name", text_to_json(state->run_as));
}

static int job_describe_trigger(Scheduler *scheduler, const JobState *state, json_t **result,
                                GError **error) {
    if (!state->watch)
        return tables_trigger_state(scheduler, state, result, error);

    g_autoptr(Policy) policy = authority_policy(scheduler->config.authority);
    const Location *location = policy_location_holding(policy, state->watch->folder);
    *result = json_pack("{s{sb}}", "file_arrival", "using_file_events",
                        !location || location->enable_file_events);
    return 0;
}

int scheduler_get_job(Scheduler *scheduler, JobUser user, int64_t job_id, json_t **job,
                      GError **error) {
    MUTEX_GUARD(&scheduler->lock);
    json_t *trigger = NULL;
    JobState *state;

    /* Settings are worth reading even while the journal cannot be written. */
    (void)tables_await(scheduler, NULL);
    int r = job_table_find_for(scheduler, user, job_id, JOB_CAN_VIEW, &state, error);
    if (r >= 0)
        r = job_describe_trigger(scheduler, state, &trigger, error);
    if (r < 0)
        return r;

    *job = job_describe(state);
    json_object_set_new(*job, "trigger_state", trigger);
    return 0;
}

static bool job_has_name(const Job *job, const char *folded) {
    g_autofree char *own = g_utf8_casefold(job->name, -1);

    return g_str_equal(own, folded);
}

json_t *scheduler_search_jobs(Scheduler *scheduler, JobUser user, const char *name,
                              int64_t before_job_id, const Listing *listing, bool *more) {
    MUTEX_GUARD(&scheduler->lock);
    g_autoptr(Policy) policy = authority_policy(scheduler->config.authority);
    g_autofree char *valid = name ? g_utf8_make_valid(name, -1) : NULL;
    g_autofree char *folded = name ? g_utf8_casefold(valid, -1) : NULL;
    int64_t to_skip = listing->offset;
    json_t *jobs = json_array();

    *more = false;
    for (guint i = job_table_count_before(scheduler, before_job_id); i-- > 0 && !*more;) {
        const JobState *state = scheduler->jobs->pdata[i];

        if (!state->job || (name && !job_has_name(state->job, folded)) ||
            job_state_rights(state, policy, user, NULL).level < JOB_CAN_VIEW || to_skip-- > 0)
            continue;
        *more = json_array_size(jobs) == listing->limit;
        if (*more)
            break;

        json_t *job = job_describe(state);
        if (!listing->with_tasks) {
            json_object_del(json_object_get(job, "settings"), "tasks");
            json_object_del(json_object_get(job, "settings"), "job_clusters");
        }
        json_array_append_new(jobs, job);
    }
    return jobs;
}

/* Adds the ids of visible runs until there is one more than the listing takes, or none is left. */
static int runs_find(Scheduler *scheduler, JobUser user, RunFilter filter, const Listing *listing,
                     GArray *ids, GError **error) {
    int64_t to_skip = listing->offset;

    for (unsigned wanted = listing->limit + 1;; wanted = RUNS_PER_READING) {
        g_autoptr(GArray) records = NULL;

        int r = journal_search_runs(scheduler->config.journal, &filter, wanted, &records, error);
        for (guint i = 0; r >= 0 && i < records->len && ids->len <= listing->limit; i++) {
            const RunRecord *run = &g_array_index(records, RunRecord, i);

            filter.before_run_id = run->id;
            if (scheduler_job_rights(scheduler, user, run->job_id, run->run_as).level >=
                    JOB_CAN_VIEW &&
                to_skip-- <= 0)
                g_array_append_val(ids, run->id);
        }
        if (r < 0 || records->len < wanted || ids->len > listing->limit)
            return r;
    }
}

int scheduler_search_runs(Scheduler *scheduler, JobUser user, const RunFilter *filter,
                          const Listing *listing, json_t **runs, bool *more, GError **error) {
    g_autoptr(GArray) ids = g_array_new(FALSE, FALSE, sizeof(int64_t));
    g_autoptr(json_t) list = json_array();

    /* The lock is let go in between, since a search may pass over a long history. */
    pthread_mutex_lock(&scheduler->lock);
    (void)scheduler_pass(scheduler, NULL);
    pthread_mutex_unlock(&scheduler->lock);

    int r = runs_find(scheduler, user, *filter, listing, ids, error);
    for (guint i = 0; r >= 0 && i < MIN(ids->len, listing->limit); i++) {
        RunView view = listing->with_tasks ? RUN_WITH_TASKS : RUN_ALONE;
        json_t *run = NULL;

        r = scheduler_view_run(scheduler, g_array_index(ids, int64_t, i), view, &run, error);
        json_array_append_new(list, run);
        if (r == -ENOENT) {
            g_clear_error(error);
            r = 0;
        }
    }
    if (r < 0)
        return r;
    *more = ids->len > listing->limit;
    *runs = g_steal_pointer(&list);
    return 0;
}
