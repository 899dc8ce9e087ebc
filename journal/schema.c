/*
 * The tables, as the steps that lead to them. A database's `user_version` counts the steps that it
 * has been through. A released step never changes: add another, with a test that opens a journal
 * of the version before.
 */

#include <inttypes.h>

#include "connection.h"
#include "landfall/util/error.h"

#define APPLICATION_ID 0x4c616e64 /* "Land" */

static const char *const steps[] = {
    "CREATE TABLE numbers (name TEXT PRIMARY KEY, value INTEGER NOT NULL) STRICT, WITHOUT ROWID;"

    /* AUTOINCREMENT, so that `seq` still grows after all events have been pruned. */
    "CREATE TABLE events ("
    "  seq INTEGER PRIMARY KEY AUTOINCREMENT, time_ms INTEGER NOT NULL, type INTEGER NOT NULL,"
    "  via INTEGER NOT NULL, path BLOB NOT NULL, size INTEGER NOT NULL, principal TEXT,"
    "  temporary_at INTEGER NOT NULL, provisional INTEGER NOT NULL) STRICT;"

    "CREATE TABLE intents ("
    "  id INTEGER PRIMARY KEY, time_ms INTEGER NOT NULL, type INTEGER NOT NULL,"
    "  via INTEGER NOT NULL, path BLOB NOT NULL, size INTEGER NOT NULL, principal TEXT,"
    "  temporary_at INTEGER NOT NULL, provisional INTEGER NOT NULL,"
    "  inode INTEGER NOT NULL, changed_ns INTEGER NOT NULL, stage TEXT) STRICT;"

    "CREATE TABLE recovered ("
    "  file BLOB PRIMARY KEY, time_ms INTEGER NOT NULL, path BLOB NOT NULL, principal TEXT,"
    "  reason TEXT NOT NULL) STRICT, WITHOUT ROWID;",
};

static int schema_take_step(Journal *journal, int64_t version, GError **error) {
    g_autofree char *script = g_strdup_printf(
        "BEGIN; %s; PRAGMA application_id = %d; PRAGMA user_version = %" PRId64 "; COMMIT",
        steps[version], APPLICATION_ID, version + 1);

    int status = sqlite3_exec(journal->db, script, NULL, NULL, NULL);
    return status == SQLITE_OK ? 0 : database_fail(journal, status, error);
}

int schema_migrate(Journal *journal, GError **error) {
    const int64_t newest = G_N_ELEMENTS(steps);
    int64_t application = 0;
    int64_t version = 0;

    int r = database_query(journal, row_read_number, &version, error, "PRAGMA user_version", "");
    if (r >= 0)
        r = database_query(journal, row_read_number, &application, error, "PRAGMA application_id",
                           "");
    if (r < 0)
        return r;

    if (version < 0 || application != (version == 0 ? 0 : APPLICATION_ID))
        return error_set(error, EINVAL, "%s is not a Landfall journal; choose another state folder",
                         journal->path);
    if (version > newest)
        return error_set(error, EINVAL,
                         "the journal %s has version %" PRId64 ", and this Landfall knows versions "
                         "up to %" PRId64 "; upgrade Landfall",
                         journal->path, version, newest);

    for (; r >= 0 && version < newest; version++)
        r = schema_take_step(journal, version, error);
    return r;
}
