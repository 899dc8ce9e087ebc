/* Starting afresh. No table is named here but the one that stays, so a new one is cleared too. */

#include "connection.h"
#include "landfall/util/cleanup.h"

static int row_add_drop(sqlite3_stmt *row, void *script, GError **error) {
    g_string_append_printf(script, "DROP TABLE \"%s\";", row_string(row, 0));
    return 0;
}

static int remake_tables(Journal *journal, GError **error) {
    g_autoptr(GString) script = g_string_new("PRAGMA defer_foreign_keys = ON;"
                                             "CREATE TABLE kept_tokens AS SELECT * FROM tokens;");

    int r =
        database_query(journal, row_add_drop, script, error,
                       "SELECT name FROM sqlite_schema"
                       "  WHERE type = 'table' AND name NOT GLOB 'sqlite_*' ORDER BY rowid DESC",
                       "");
    if (r < 0)
        return r;

    schema_append_steps(script);
    g_string_append(script, "INSERT INTO tokens SELECT * FROM kept_tokens; DROP TABLE kept_tokens");
    int status = sqlite3_exec(journal->db, script->str, NULL, NULL, NULL);
    return status == SQLITE_OK ? 0 : database_fail(journal, status, error);
}

int journal_clear(Journal *journal, GError **error) {
    int64_t absorbed = 0;

    int r = journal_begin(journal, error);
    if (r < 0)
        return r;

    /* Without it, a restart would take the backlog's old entries for new, or its new for a gap. */
    r = journal_get_number(journal, ABSORBED_NUMBER, &absorbed, error);
    if (r >= 0)
        r = remake_tables(journal, error);
    if (r >= 0)
        r = journal_set_number(journal, ABSORBED_NUMBER, absorbed, error);
    return journal_end(journal, r, error);
}
