/* What has happened: reading runs, their files and their logs, and pruning the old ones. */

#include <fcntl.h>
#include <inttypes.h>

#include "alerts/alerts.h"
#include "landfall/audit.h"
#include "landfall/backfill.h"
#include "landfall/util/log.h"
#include "landfall/util/spelling.h"
#include "run-folder.h"
#include "run-json.h"
#include "scheduler-private.h"

#define PRUNE_INTERVAL_MS 60000
#define RUNS_PER_PRUNING 100

static int run_describe(Journal *journal, const RunRecord *run, RunView view, json_t **result,
                        GError **error) {
    g_autoptr(GArray) tasks = NULL;
    g_autoptr(GArray) endings = NULL;

    int r = journal_read_tasks(journal, run->id, view >= RUN_WITH_ITERATIONS, &tasks, error);
    if (r >= 0)
        r = journal_read_endings(journal, run->id, &endings, error);
    if (r >= 0)
        *result = run_to_json(run, tasks, endings, view);
    return r;
}

int scheduler_find_run(Scheduler *scheduler, int64_t run_id, int64_t *job_id, const char **run_as,
                       GError **error) {
    g_auto(RunRecord) run = {0};

    int r = journal_read_run(scheduler->config.journal, run_id, &run, error);
    if (r < 0)
        return r;
    *job_id = run.job_id;
    *run_as = run.run_as;
    return 0;
}

int scheduler_view_run(Scheduler *scheduler, int64_t run_id, RunView view, json_t **run,
                       GError **error) {
    MUTEX_GUARD(&scheduler->lock);
    g_auto(RunRecord) record = {0};

    int r = journal_read_run(scheduler->config.journal, run_id, &record, error);
    return r < 0 ? r : run_describe(scheduler->config.journal, &record, view, run, error);
}

int scheduler_get_run(Scheduler *scheduler, int64_t run_id, json_t **run, GError **error) {
    return scheduler_view_run(scheduler, run_id, RUN_WITH_ITERATIONS, run, error);
}

int scheduler_list_runs(Scheduler *scheduler, int64_t job_id, int64_t after_run_id, unsigned limit,
                        json_t **runs, GError **error) {
    MUTEX_GUARD(&scheduler->lock);
    Journal *journal = scheduler->config.journal;
    g_autoptr(json_t) list = json_array();
    g_autoptr(GArray) records = NULL;

    /* History is worth reading even while the journal cannot be written. */
    (void)scheduler_pass(scheduler, NULL);
    int r = journal_read_runs(journal, job_id, after_run_id, limit, &records, error);
    for (guint i = 0; r >= 0 && i < records->len; i++) {
        json_t *run;

        r = run_describe(journal, &g_array_index(records, RunRecord, i), RUN_WITH_TASKS, &run,
                         error);
        if (r >= 0)
            json_array_append_new(list, run);
    }
    if (r >= 0)
        *runs = g_steal_pointer(&list);
    return r;
}

int scheduler_run_files(Scheduler *scheduler, int64_t run_id, int64_t after_seq, unsigned limit,
                        GPtrArray **events, GError **error) {
    Journal *journal = scheduler->config.journal;
    g_auto(RunRecord) run = {0};

    int r = journal_read_run(journal, run_id, &run, error);
    return r < 0 ? r : journal_read_claims(journal, run_id, after_seq, limit, events, error);
}

int scheduler_unprocessed_files(Scheduler *scheduler, int64_t job_id, int64_t after_seq,
                                unsigned limit, GPtrArray **events, GError **error) {
    MUTEX_GUARD(&scheduler->lock);
    JobState *state;

    int r = job_table_find(scheduler, job_id, &state, error);
    if (r >= 0)
        r = scheduler_pass(scheduler, error);
    if (r < 0)
        return r;
    return journal_read_unprocessed(scheduler->config.journal, job_id, after_seq, limit, events,
                                    error);
}

int scheduler_find_task(Scheduler *scheduler, int64_t run_id, const char *key, int64_t *task_id,
                        GError **error) {
    g_autoptr(GPtrArray) keys = g_ptr_array_new();
    g_autoptr(GArray) tasks = NULL;

    int r = journal_read_tasks(scheduler->config.journal, run_id, true, &tasks, error);
    if (r < 0)
        return r;

    for (guint i = tasks->len; i-- > 0;) {
        const TaskRecord *task = &g_array_index(tasks, TaskRecord, i);
        if (g_str_equal(task->key, key)) {
            *task_id = task->id;
            return 0;
        }
        g_ptr_array_add(keys, (void *)task->key);
    }
    g_ptr_array_add(keys, NULL);
    g_autofree char *hint =
        spelling_suggest(key, (const char *const *)keys->pdata, "`landfall tasks` lists its tasks");
    return error_set(error, ENOENT, "run %" PRId64 " has no task '%s'; %s", run_id, key, hint);
}

static int run_check_attempt(Journal *journal, int64_t run_id, int64_t task_id, GError **error) {
    int64_t found_id = 0;

    int r = journal_find_run_of_task(journal, task_id, &found_id, error);
    if (r >= 0 && found_id != run_id)
        return error_set(error, ENOENT, "run %" PRId64 " has no task run %" PRId64, run_id,
                         task_id);
    return r;
}

int scheduler_get_task_output(Scheduler *scheduler, int64_t run_id, int64_t task_id,
                              json_t **output, GError **error) {
    Journal *journal = scheduler->config.journal;
    json_t *kept = NULL;

    int r = run_check_attempt(journal, run_id, task_id, error);
    if (r >= 0)
        r = journal_read_task_output(journal, task_id, &kept, error);
    if (r >= 0)
        *output = kept ?: json_object();
    return r;
}

int scheduler_open_log(Scheduler *scheduler, int64_t run_id, int64_t task_id, int *fd,
                       GError **error) {
    int r = run_check_attempt(scheduler->config.journal, run_id, task_id, error);
    if (r < 0)
        return r;

    g_autofree char *path = run_folder_log_path(scheduler->config.state_dir, run_id, task_id);
    int opened = open(path, O_RDONLY | O_CLOEXEC);
    if (opened < 0 && errno != ENOENT)
        return error_set_errno(error, errno, "cannot open %s", path);
    *fd = opened;
    return 0;
}

/* The folders go first: after a crash, their records are still there to finish the job. */
static int history_delete_run(Scheduler *scheduler, const RunRecord *run, GError **error) {
    Journal *journal = scheduler->config.journal;
    g_autoptr(GError) problem = NULL;

    if (run_folder_remove(scheduler->config.state_dir, run->id, &problem) < 0)
        log_warning("%s; remove it by hand", problem->message);

    int r = journal_begin(journal, error);
    if (r >= 0)
        r = journal_end(journal, journal_delete_run(journal, run->id, error), error);
    job_table_sweep(scheduler, run->job_id);
    return r;
}

int scheduler_delete_run(Scheduler *scheduler, int64_t run_id, GError **error) {
    MUTEX_GUARD(&scheduler->lock);
    Journal *journal = scheduler->config.journal;
    g_auto(RunRecord) run = {0};
    int64_t kept = 0;

    int r = journal_read_run(journal, run_id, &run, error);
    if (r >= 0 && !run_state_ended(&run.state))
        r = error_set(error, EBUSY, "run %" PRId64 " is active; wait for it, or cancel it", run_id);
    if (r >= 0)
        r = journal_count_unprocessed(journal, run_id, &kept, error);
    if (r >= 0)
        r = history_delete_run(scheduler, &run, error);
    if (r < 0 || kept == 0)
        return r;

    log_warning("run %" PRId64 " was deleted, so its %" PRId64
                " unprocessed file%s no longer listed",
                run_id, kept, kept == 1 ? " is" : "s are");
    alerts_stir(scheduler, g_hash_table_lookup(scheduler->by_id, &run.job_id));
    scheduler_wake(scheduler);
    return 0;
}

/* It has no timer, since an idle daemon does not wake, and an idle history does not grow. */
int history_prune(Scheduler *scheduler, GError **error) {
    Journal *journal = scheduler->config.journal;
    int64_t retention_ms = scheduler->config.retention_ms;
    int64_t now_ms = scheduler_now_ms(scheduler);
    g_autoptr(GArray) runs = NULL;

    if (retention_ms == 0 || (scheduler->pruned_ms != TIME_NONE &&
                              now_ms - scheduler->pruned_ms < MIN(retention_ms, PRUNE_INTERVAL_MS)))
        return 0;

    int64_t before_ms = now_ms - retention_ms;
    int r = journal_prune_events(journal, before_ms, scheduler->cursor, error);
    if (r >= 0)
        r = journal_prune_audit(journal, before_ms, error);
    if (r >= 0)
        r = journal_prune_backfills(journal, before_ms, error);
    if (r >= 0)
        r = journal_read_expired_runs(journal, before_ms, RUNS_PER_PRUNING, &runs, error);
    for (guint i = 0; r >= 0 && i < runs->len; i++)
        r = history_delete_run(scheduler, &g_array_index(runs, RunRecord, i), error);
    if (r >= 0)
        r = journal_prune_run_tokens(journal, before_ms, error);
    if (r < 0)
        return r;

    if (runs->len == RUNS_PER_PRUNING)
        scheduler_wake(scheduler);
    else
        scheduler->pruned_ms = now_ms;
    return 0;
}
