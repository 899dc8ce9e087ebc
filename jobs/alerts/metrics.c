/*
 * Prometheus' text format. Counters come from the journal, so they last across restarts. No label
 * holds a file's name: the number of series depends only on the jobs and the destinations.
 */

#include <inttypes.h>
#include <string.h>

#include "alerts-private.h"
#include "runs/run-json.h"
#include "stored/stored.h"

typedef enum {
    METRIC_BUILD,
    METRIC_EVENTS,
    METRIC_PAUSED,
    METRIC_PENDING,
    METRIC_LAST_ARRIVAL,
    METRIC_UPDATED_TABLES,
    METRIC_LAST_UPDATE,
    METRIC_OLDEST_UNPROCESSED,
    METRIC_RUNNING,
    METRIC_QUEUED,
    METRIC_BREACHED,
    METRIC_RUNS,
    METRIC_RUN_FILES,
    METRIC_RUN_SECONDS,
    METRIC_LAST_END,
    METRIC_UNSENT,
    METRIC_SENT,
    METRIC_DROPPED,
    METRIC_FAILURES,
    METRIC_LOCATION_UP,
    METRIC_LOCATION_EVENTS,
    METRIC_LISTINGS,
    METRIC_NOTIFICATIONS,
    METRIC_COUNT,
} Metric;

/* A name that ends in _total is a counter's. One with _seconds takes its values in milliseconds. */
static const struct {
    const char *name;
    const char *help;
} metrics[] = {
    [METRIC_BUILD] = {"build_info", "Always 1, with the version as a label."},
    [METRIC_EVENTS] = {"events_total", "Events that were journalled."},
    [METRIC_PAUSED] = {"job_paused", "1 while the job's trigger is paused."},
    [METRIC_PENDING] = {"job_pending_files", "Arrivals that wait for a run."},
    [METRIC_LAST_ARRIVAL] = {"job_last_arrival_timestamp_seconds", "When a file last arrived."},
    [METRIC_UPDATED_TABLES] = {"job_updated_tables", "Updated tables that wait for a run."},
    [METRIC_LAST_UPDATE] = {"job_last_table_update_timestamp_seconds",
                            "When one of the job's tables was last updated."},
    [METRIC_OLDEST_UNPROCESSED] = {"job_oldest_unprocessed_timestamp_seconds",
                                   "When the oldest file arrived that no run has succeeded with."},
    [METRIC_RUNNING] = {"job_running_runs", "Runs that are under way."},
    [METRIC_QUEUED] = {"job_queued_runs", "Runs that wait in the job's queue."},
    [METRIC_BREACHED] = {"job_slo_breached", "1 while the objective is breached."},
    [METRIC_RUNS] = {"runs_total", "Runs that have ended."},
    [METRIC_RUN_FILES] = {"run_files_total", "Arrivals that those runs were given."},
    [METRIC_RUN_SECONDS] = {"run_duration_seconds_total", "The time that those runs took."},
    [METRIC_LAST_END] = {"run_last_end_timestamp_seconds", "When the last of those runs ended."},
    [METRIC_UNSENT] = {"alerts_unsent", "Alerts that wait in the outbox."},
    [METRIC_SENT] = {"alerts_sent_total", "Alerts that their receiver accepted."},
    [METRIC_DROPPED] = {"alerts_dropped_total", "Alerts that were given up."},
    [METRIC_FAILURES] = {"alert_failures_total", "Attempts to send an alert that failed."},
    [METRIC_LOCATION_UP] = {"location_reachable", "1 while the external location can be read."},
    [METRIC_LOCATION_EVENTS] = {"location_file_events", "1 while it has file events."},
    [METRIC_LISTINGS] = {"location_listings_total", "Its listings since the daemon took it up."},
    [METRIC_NOTIFICATIONS] = {"location_notifications_total", "Its notifications in that time."},
};

/* The lines of each metric, which the format wants together. */
typedef struct {
    GString *samples[METRIC_COUNT];
} Scrape;

/* `others` is the labels so far, or NULL. */
static char *labels_add(const char *others, const char *name, const char *value) {
    g_autofree char *valid = g_utf8_make_valid(value, -1);
    GString *escaped = g_string_new(valid);

    g_string_replace(escaped, "\\", "\\\\", 0);
    g_string_replace(escaped, "\"", "\\\"", 0);
    g_string_replace(escaped, "\n", "\\n", 0);
    g_autofree char *text = g_string_free(escaped, FALSE);
    return g_strconcat(others ?: "", others ? "," : "", name, "=\"", text, "\"", NULL);
}

static void scrape_add(Scrape *scrape, Metric metric, const char *labels, int64_t value) {
    const char *name = metrics[metric].name;
    GString *text = scrape->samples[metric];

    if (!text) {
        text = scrape->samples[metric] = g_string_new(NULL);
        g_string_printf(text, "# HELP landfall_%s %s\n# TYPE landfall_%s %s\n", name,
                        metrics[metric].help, name,
                        g_str_has_suffix(name, "_total") ? "counter" : "gauge");
    }
    g_string_append_printf(text, "landfall_%s", name);
    if (labels)
        g_string_append_printf(text, "{%s}", labels);
    if (strstr(name, "_seconds"))
        g_string_append_printf(text, " %" PRId64 ".%03d\n", value / 1000, (int)(value % 1000));
    else
        g_string_append_printf(text, " %" PRId64 "\n", value);
}

static char *scrape_finish(Scrape *scrape) {
    GString *text = g_string_new(NULL);

    for (Metric metric = 0; metric < METRIC_COUNT; metric++) {
        g_autoptr(GString) samples = g_steal_pointer(&scrape->samples[metric]);
        g_string_append(text, samples ? samples->str : "");
    }
    return g_string_free(text, FALSE);
}

static void scrape_result(Scrape *scrape, const char *job_labels, const RunTotals *totals) {
    g_autofree char *labels = labels_add(job_labels, "result", run_state_name(&totals->last));

    scrape_add(scrape, METRIC_RUNS, labels, totals->runs);
    scrape_add(scrape, METRIC_RUN_FILES, labels, totals->files);
    scrape_add(scrape, METRIC_RUN_SECONDS, labels, totals->duration_ms);
    if (totals->runs > 0)
        scrape_add(scrape, METRIC_LAST_END, labels, totals->last.end_ms);
}

/* The two usual results start at 0, or increase() would miss the first run of each. */
static int scrape_runs(Scrape *scrape, Journal *journal, int64_t job_id, const char *labels,
                       GError **error) {
    static const RunResult usual[] = {RESULT_SUCCESS, RESULT_FAILED};
    g_autoptr(GArray) rows = NULL;
    unsigned seen = 0;

    int r = journal_read_run_totals(journal, job_id, &rows, error);
    if (r < 0)
        return r;

    for (guint i = 0; i < rows->len; i++) {
        const RunTotals *totals = &g_array_index(rows, RunTotals, i);

        scrape_result(scrape, labels, totals);
        seen |= 1U << totals->last.result;
    }
    for (size_t i = 0; i < G_N_ELEMENTS(usual); i++)
        if (!(seen & 1U << usual[i]))
            scrape_result(scrape, labels, &(RunTotals){.last.result = usual[i]});
    return 0;
}

static void scrape_objective(Scrape *scrape, const char *job_labels, const char *name,
                             bool breached) {
    g_autofree char *labels = labels_add(job_labels, "slo", name);

    scrape_add(scrape, METRIC_BREACHED, labels, breached);
}

static int scrape_objectives(Scrape *scrape, Scheduler *scheduler, const JobState *state,
                             const char *labels, GError **error) {
    const Monitor *monitor = monitor_of(scheduler, state);
    const AlertRules *rules = monitor->rules;
    const bool applies[] = {
        [OBJECTIVE_ARRIVAL] = rules->arrival_every_ms > 0,
        [OBJECTIVE_SUCCESS] = rules->success_within_ms > 0,
        [OBJECTIVE_ACCESS] = job_state_subject(state) != NULL,
    };
    bool slow = false;

    for (Objective objective = 0; objective < OBJECTIVE_COUNT; objective++)
        if (applies[objective])
            scrape_objective(scrape, labels, objective_name(objective),
                             monitor->breached[objective]);
    if (rules->job.duration_limit_ms == 0)
        return 0;

    int r = journal_is_breached(scheduler->config.journal, state->record.id, DURATION_OBJECTIVE, "",
                                &slow, error);
    scrape_objective(scrape, labels, DURATION_OBJECTIVE, slow);
    return r;
}

static int scrape_job(Scrape *scrape, Scheduler *scheduler, const JobState *state, GError **error) {
    g_autofree char *labels = labels_add(NULL, "job_key", state->key);
    Journal *journal = scheduler->config.journal;
    const JobRecord *record = &state->record;
    g_autoptr(GPtrArray) oldest = NULL;

    int r = journal_read_unprocessed(journal, record->id, 0, 1, &oldest, error);
    if (r < 0)
        return r;

    scrape_add(scrape, METRIC_PAUSED, labels, record->paused);
    scrape_add(scrape, METRIC_PENDING, labels, record->trigger.pending);
    scrape_add(scrape, METRIC_RUNNING, labels, state->running);
    scrape_add(scrape, METRIC_QUEUED, labels, state->queue.length);
    if (state->job->tables)
        scrape_add(scrape, METRIC_UPDATED_TABLES, labels, record->updated_tables);
    if (record->trigger.last_ms > 0)
        scrape_add(scrape, state->job->tables ? METRIC_LAST_UPDATE : METRIC_LAST_ARRIVAL, labels,
                   record->trigger.last_ms);
    if (oldest->len > 0)
        scrape_add(scrape, METRIC_OLDEST_UNPROCESSED, labels, ((Event *)oldest->pdata[0])->time_ms);

    r = scrape_objectives(scrape, scheduler, state, labels, error);
    return r < 0 ? r : scrape_runs(scrape, journal, record->id, labels, error);
}

static void scrape_destination(Scrape *scrape, const DestinationTotals *totals) {
    g_autofree char *labels = labels_add(NULL, "destination", totals->destination);

    scrape_add(scrape, METRIC_UNSENT, labels, totals->unsent);
    scrape_add(scrape, METRIC_SENT, labels, totals->sent);
    scrape_add(scrape, METRIC_DROPPED, labels, totals->dropped);
    scrape_add(scrape, METRIC_FAILURES, labels, totals->failures);
}

static int scrape_daemon(Scrape *scrape, Journal *journal, GError **error) {
    g_autoptr(GArray) rows = NULL;
    int64_t events = 0;

    int r = journal_last_seq(journal, &events, error);
    if (r >= 0)
        r = journal_read_destinations(journal, &rows, error);
    if (r < 0)
        return r;

    scrape_add(scrape, METRIC_EVENTS, NULL, events);
    for (guint i = 0; i < rows->len; i++)
        scrape_destination(scrape, &g_array_index(rows, DestinationTotals, i));
    return 0;
}

static void scrape_locations(Scrape *scrape, const LocationsView *view) {
    g_autoptr(json_t) locations = view->data ? view->describe(view->data) : NULL;
    const json_t *location;
    size_t i;

    json_array_foreach(locations, i, location) {
        g_autofree char *labels =
            labels_add(NULL, "location", json_string_value(json_object_get(location, "name")));
        const char *discovery = json_string_value(json_object_get(location, "discovery"));

        scrape_add(scrape, METRIC_LOCATION_UP, labels,
                   json_is_true(json_object_get(location, "reachable")));
        scrape_add(scrape, METRIC_LOCATION_EVENTS, labels, g_str_equal(discovery, "file_events"));
        scrape_add(scrape, METRIC_LISTINGS, labels,
                   json_integer_value(json_object_get(location, "listings")));
        scrape_add(scrape, METRIC_NOTIFICATIONS, labels,
                   json_integer_value(json_object_get(location, "notifications")));
    }
}

int scheduler_metrics(Scheduler *scheduler, const char *viewer, char **text, GError **error) {
    MUTEX_GUARD(&scheduler->lock);
    Scrape scrape = {0};

    /* They matter most while the journal cannot be written. */
    (void)scheduler_pass(scheduler, NULL);
    scrape_add(&scrape, METRIC_BUILD, "version=\"" LANDFALL_VERSION "\"", 1);

    if (!viewer)
        scrape_locations(&scrape, &scheduler->config.locations);
    int r = viewer ? 0 : scrape_daemon(&scrape, scheduler->config.journal, error);
    for (guint i = 0; r >= 0 && i < scheduler->jobs->len; i++) {
        const JobState *state = scheduler->jobs->pdata[i];
        if (state->job && job_state_is_visible(scheduler, state, viewer))
            r = scrape_job(&scrape, scheduler, state, error);
    }

    g_autofree char *result = scrape_finish(&scrape);
    if (r >= 0)
        *text = g_steal_pointer(&result);
    return r;
}
