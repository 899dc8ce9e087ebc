/* How each job is doing: its rules for alerts, the objectives that it has broken, and its totals.
 */

#include "database.h"
#include "landfall/alert-records.h"

typedef struct {
    AlertRulesReader reader;
    void *data;
} RulesVisit;

static int row_read_rules(sqlite3_stmt *row, void *data, GError **error) {
    const RulesVisit *visit = data;

    return visit->reader(sqlite3_column_int64(row, 0), row_string(row, 1),
                         sqlite3_column_int64(row, 2), visit->data, error);
}

int journal_read_alert_rules(Journal *journal, AlertRulesReader reader, void *data,
                             GError **error) {
    return database_query(journal, row_read_rules, &(RulesVisit){reader, data}, error,
                          "SELECT job_id, rules, since_ms FROM alert_rules", "");
}

int journal_save_alert_rules(Journal *journal, int64_t job_id, const char *rules, int64_t since_ms,
                             GError **error) {
    return database_run(journal, error,
                        "REPLACE INTO alert_rules (job_id, rules, since_ms) VALUES (?, ?, ?)",
                        "iti", job_id, rules, since_ms);
}

int journal_is_breached(Journal *journal, int64_t job_id, const char *name, const char *task,
                        bool *breached, GError **error) {
    int64_t found = 0;

    int r = database_query(journal, row_read_number, &found, error,
                           "SELECT 1 FROM breaches WHERE job_id = ? AND name = ? AND task = ?",
                           "itt", job_id, name, task);
    *breached = found;
    return r;
}

int journal_set_breached(Journal *journal, int64_t job_id, const char *name, const char *task,
                         bool breached, GError **error) {
    const char *sql = breached ? "REPLACE INTO breaches (job_id, name, task) VALUES (?, ?, ?)"
                               : "DELETE FROM breaches WHERE job_id = ? AND name = ? AND task = ?";

    return database_run(journal, error, sql, "itt", job_id, name, task);
}

int journal_count_run(Journal *journal, const RunRecord *run, GError **error) {
    const RunState *state = &run->state;
    int64_t start_ms = run->repair_count > 0 ? run->repair_ms : state->start_ms;

    return database_run(
        journal, error,
        "INSERT INTO run_totals (job_id, result, runs, files, duration_ms, end_ms)"
        "  VALUES (?1, ?2, 1, ?3, ?4, ?5) ON CONFLICT DO UPDATE SET runs = runs + 1,"
        "    files = files + ?3, duration_ms = duration_ms + ?4, end_ms = ?5",
        "idiii", run->job_id, state->result, run->file_count, MAX(state->end_ms - start_ms, 0),
        state->end_ms);
}

static int row_append_run_totals(sqlite3_stmt *row, void *rows, GError **error) {
    const RunTotals totals = {
        .last.result = sqlite3_column_int(row, 0),
        .last.end_ms = sqlite3_column_int64(row, 1),
        .runs = sqlite3_column_int64(row, 2),
        .files = sqlite3_column_int64(row, 3),
        .duration_ms = sqlite3_column_int64(row, 4),
    };

    g_array_append_val((GArray *)rows, totals);
    return 0;
}

int journal_read_run_totals(Journal *journal, int64_t job_id, GArray **totals, GError **error) {
    g_autoptr(GArray) rows = g_array_new(FALSE, FALSE, sizeof(RunTotals));

    int r = database_query(journal, row_append_run_totals, rows, error,
                           "SELECT result, end_ms, runs, files, duration_ms FROM run_totals"
                           "  WHERE job_id = ? ORDER BY result",
                           "i", job_id);
    if (r >= 0)
        *totals = g_steal_pointer(&rows);
    return r;
}
