/* What tasks leave behind: their values and their outputs. */

#include "database.h"
#include "landfall/run-records.h"

static int row_read_json(sqlite3_stmt *row, void *result, GError **error) {
    *(json_t **)result = json_loads(row_string(row, 0), JSON_DECODE_ANY, NULL);
    return 0;
}

int journal_set_task_value(Journal *journal, int64_t task_id, const char *key, const json_t *value,
                           GError **error) {
    g_autofree char *text = json_dumps(value, JSON_COMPACT | JSON_ENCODE_ANY);

    return database_run(journal, error, "INSERT OR REPLACE INTO task_values VALUES (?, ?, ?)",
                        "itt", task_id, key, text);
}

int journal_read_task_value(Journal *journal, int64_t task_id, const char *key, json_t **value,
                            GError **error) {
    return database_query(journal, row_read_json, value, error,
                          "SELECT value FROM task_values WHERE task_id = ? AND key = ?", "it",
                          task_id, key);
}

int journal_count_other_task_values(Journal *journal, int64_t task_id, const char *key,
                                    int64_t *count, GError **error) {
    return database_query(journal, row_read_number, count, error,
                          "SELECT count(*) FROM task_values WHERE task_id = ? AND key != ?", "it",
                          task_id, key);
}

int journal_set_task_output(Journal *journal, int64_t task_id, const json_t *output,
                            GError **error) {
    g_autofree char *text = json_dumps(output, JSON_COMPACT);

    return database_run(journal, error, "INSERT OR REPLACE INTO task_outputs VALUES (?, ?)", "it",
                        task_id, text);
}

int journal_read_task_output(Journal *journal, int64_t task_id, json_t **output, GError **error) {
    return database_query(journal, row_read_json, output, error,
                          "SELECT output FROM task_outputs WHERE task_id = ?", "i", task_id);
}
