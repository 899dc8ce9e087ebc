/* Notes on the files in recovered/. The folder, not this table, says which files there are. */

#include "database.h"
#include "landfall/intent.h"
#include "landfall/util/text.h"

int journal_note_recovered(Journal *journal, const char *file, const Event *event,
                           const char *reason, GError **error) {
    return database_run(journal, error,
                        "INSERT OR IGNORE INTO recovered (file, time_ms, path, principal, reason)"
                        " VALUES (?, ?, ?, ?, ?)",
                        "bibtt", file, event->time_ms, event->path, event->principal, reason);
}

int journal_forget_recovered(Journal *journal, GError **error) {
    return database_run(journal, error, "DELETE FROM recovered WHERE true", "");
}

static int row_describe(sqlite3_stmt *row, void *description, GError **error) {
    json_object_set_new(description, "time", json_integer(sqlite3_column_int64(row, 0)));
    text_set_json_exact(description, "path", row_string(row, 1));
    json_object_set_new(description, "principal", text_to_json(row_string(row, 2)));
    json_object_set_new(description, "reason", text_to_json(row_string(row, 3)));
    return 0;
}

int journal_describe_recovered(Journal *journal, const char *file, json_t *description,
                               GError **error) {
    return database_query(journal, row_describe, description, error,
                          "SELECT time_ms, path, principal, reason FROM recovered WHERE file = ?",
                          "b", file);
}
