/* Runs and their tasks. */

#include <inttypes.h>

#include "database.h"
#include "landfall/run-records.h"
#include "landfall/util/error.h"

#define STATE_COLUMNS "life_cycle, result, start_ms, end_ms, message"
#define STATE_TYPES "ddiib"
#define STATE_VALUES(state) \
    (state).life_cycle, (state).result, (state).start_ms, (state).end_ms, (state).message

#define SELECT_RUNS                                                                      \
    "SELECT " STATE_COLUMNS ", id, job_id, name, run_as, cause, parameters, file_count," \
    "  trigger_ms FROM runs"

void run_record_clear(RunRecord *run) {
    g_free(run->name);
    json_decref(run->parameters);
    *run = (RunRecord){0};
}

static RunState row_state(sqlite3_stmt *row) {
    RunState state = {
        .life_cycle = sqlite3_column_int(row, 0),
        .result = sqlite3_column_int(row, 1),
        .start_ms = sqlite3_column_int64(row, 2),
        .end_ms = sqlite3_column_int64(row, 3),
    };

    g_strlcpy(state.message, row_string(row, 4) ?: "", sizeof(state.message));
    return state;
}

static int row_read_run(sqlite3_stmt *row, void *runs, GError **error) {
    RunRecord run = {
        .state = row_state(row),
        .id = sqlite3_column_int64(row, 5),
        .job_id = sqlite3_column_int64(row, 6),
        .name = g_strdup(row_string(row, 7)),
        .run_as = g_intern_string(row_string(row, 8)),
        .cause = sqlite3_column_int(row, 9),
        .parameters = json_loads(row_string(row, 10), 0, NULL),
        .file_count = sqlite3_column_int64(row, 11),
        .trigger_ms = sqlite3_column_int64(row, 12),
    };

    g_array_append_val((GArray *)runs, run);
    return 0;
}

static int row_read_task(sqlite3_stmt *row, void *tasks, GError **error) {
    TaskRecord task = {
        .state = row_state(row),
        .id = sqlite3_column_int64(row, 5),
        .key = g_intern_string(row_string(row, 6)),
        .mocked = sqlite3_column_int(row, 7),
    };

    g_array_append_val((GArray *)tasks, task);
    return 0;
}

static GArray *run_array_new(void) {
    GArray *runs = g_array_new(FALSE, FALSE, sizeof(RunRecord));

    g_array_set_clear_func(runs, (GDestroyNotify)run_record_clear);
    return runs;
}

/* Hands over the rows of a query that gave `result`, or frees them if it failed. */
static int rows_deliver(int result, GArray *rows, GArray **destination) {
    if (result < 0)
        g_array_unref(rows);
    else
        *destination = rows;
    return result;
}

int journal_add_run(Journal *journal, RunRecord *run, GError **error) {
    g_autofree char *parameters = json_dumps(run->parameters, JSON_COMPACT);

    return database_query(journal, row_read_number, &run->id, error,
                          "INSERT INTO runs (job_id, name, run_as, cause, parameters, "
                          "file_count, trigger_ms, " STATE_COLUMNS ")"
                          "  VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?) RETURNING id",
                          "ittdtii" STATE_TYPES, run->job_id, run->name, run->run_as, run->cause,
                          parameters, run->file_count, run->trigger_ms, STATE_VALUES(run->state));
}

int journal_add_task(Journal *journal, int64_t run_id, TaskRecord *task, GError **error) {
    return database_query(journal, row_read_number, &task->id, error,
                          "INSERT INTO tasks (run_id, key, " STATE_COLUMNS ")"
                          "  VALUES (?, ?, ?, ?, ?, ?, ?) RETURNING id",
                          "it" STATE_TYPES, run_id, task->key, STATE_VALUES(task->state));
}

int journal_save_run(Journal *journal, const RunRecord *run, GError **error) {
    return database_run(journal, error,
                        "UPDATE runs SET (" STATE_COLUMNS
                        ", file_count) = (?, ?, ?, ?, ?, ?) WHERE id = ?",
                        STATE_TYPES "ii", STATE_VALUES(run->state), run->file_count, run->id);
}

int journal_save_task(Journal *journal, const TaskRecord *task, GError **error) {
    return database_run(journal, error,
                        "UPDATE tasks SET (" STATE_COLUMNS
                        ", mocked) = (?, ?, ?, ?, ?, ?) WHERE id = ?",
                        STATE_TYPES "di", STATE_VALUES(task->state), task->mocked, task->id);
}

int journal_read_run(Journal *journal, int64_t run_id, RunRecord *run, GError **error) {
    g_autoptr(GArray) runs = run_array_new();

    int r = database_query(journal, row_read_run, runs, error, SELECT_RUNS " WHERE id = ?", "i",
                           run_id);
    if (r < 0)
        return r;
    if (runs->len == 0)
        return error_set(error, ENOENT, "there is no run %" PRId64 "; `landfall runs` lists them",
                         run_id);

    *run = g_array_index(runs, RunRecord, 0);
    g_array_index(runs, RunRecord, 0) = (RunRecord){0};
    return 0;
}

int journal_read_runs(Journal *journal, int64_t job_id, int64_t after_run_id, unsigned limit,
                      GArray **runs, GError **error) {
    const char *sql = job_id ? SELECT_RUNS " WHERE job_id = ?1 AND id > ?2 ORDER BY id LIMIT ?3"
                             : SELECT_RUNS " WHERE id > ?2 ORDER BY id LIMIT ?3";
    GArray *rows = run_array_new();

    int r = database_query(journal, row_read_run, rows, error, sql, "iii", job_id, after_run_id,
                           (int64_t)limit);
    return rows_deliver(r, rows, runs);
}

int journal_read_active_runs(Journal *journal, GArray **runs, GError **error) {
    GArray *rows = run_array_new();

    int r = database_query(journal, row_read_run, rows, error,
                           SELECT_RUNS " WHERE result = 0 ORDER BY id", "");
    return rows_deliver(r, rows, runs);
}

int journal_read_expired_runs(Journal *journal, int64_t before_ms, unsigned limit, GArray **runs,
                              GError **error) {
    GArray *rows = run_array_new();

    int r = database_query(journal, row_read_run, rows, error,
                           SELECT_RUNS " WHERE result != 0 AND end_ms < ? AND NOT EXISTS"
                                       "  (SELECT 1 FROM claims WHERE run_id = id AND unprocessed)"
                                       "  LIMIT ?",
                           "ii", before_ms, (int64_t)limit);
    return rows_deliver(r, rows, runs);
}

int journal_read_tasks(Journal *journal, int64_t run_id, GArray **tasks, GError **error) {
    GArray *rows = g_array_new(FALSE, FALSE, sizeof(TaskRecord));

    int r = database_query(journal, row_read_task, rows, error,
                           "SELECT " STATE_COLUMNS
                           ", id, key, mocked FROM tasks WHERE run_id = ? ORDER BY id",
                           "i", run_id);
    return rows_deliver(r, rows, tasks);
}

int journal_delete_run(Journal *journal, int64_t run_id, GError **error) {
    int r = database_run(journal, error, "DELETE FROM claims WHERE run_id = ?", "i", run_id);
    if (r >= 0)
        r = database_run(journal, error, "DELETE FROM tasks WHERE run_id = ?", "i", run_id);
    if (r >= 0)
        r = database_run(journal, error, "DELETE FROM runs WHERE id = ?", "i", run_id);
    return r;
}
