#include "landfall/event-search.h"

#include "database.h"

#define EVENTS_PER_SLICE 10000

int journal_search_events(Journal *journal, const char *path, bool below, unsigned limit,
                          int64_t depth, GPtrArray **ret_events, GError **error) {
    g_autoptr(GPtrArray) events = event_array_new();
    g_autofree char *first = g_strconcat(path, below ? "/" : "", NULL);
    g_autofree char *after = g_strconcat(path, below ? "0" : "\x01", NULL); /* '0' follows '/' */
    int64_t oldest = 0;
    int64_t seq = 0;

    int r = journal_last_seq(journal, &seq, error);
    if (r >= 0)
        r = database_query(journal, row_read_number, &oldest, error, "SELECT min(seq) FROM events",
                           "");
    oldest = oldest > 0 ? MAX(oldest, seq - depth) : seq + 1;

    for (; r >= 0 && seq >= oldest && events->len < limit; seq -= EVENTS_PER_SLICE)
        r = database_query(journal, row_read_event, events, error,
                           "SELECT " EVENT_COLUMNS " FROM events WHERE seq <= ?1 AND seq > ?1 - ?2"
                           "  AND path >= ?3 AND path < ?4 ORDER BY seq DESC LIMIT ?5",
                           "idbbd", seq, EVENTS_PER_SLICE, first, after, limit - events->len);
    if (r < 0)
        return r;

    *ret_events = g_steal_pointer(&events);
    return 0;
}

static int row_read_string(sqlite3_stmt *row, void *string, GError **error) {
    *(char **)string = g_strdup(row_string(row, 0));
    return 0;
}

int journal_read_discard_reason(Journal *journal, int64_t seq, char **reason, GError **error) {
    *reason = NULL;
    return database_query(journal, row_read_string, reason, error,
                          "SELECT reason FROM events WHERE seq = ?", "i", seq);
}

int journal_find_claim(Journal *journal, int64_t job_id, int64_t seq, int64_t *run_id,
                       GError **error) {
    *run_id = 0;
    return database_query(journal, row_read_number, run_id, error,
                          "SELECT id FROM runs WHERE job_id = ? AND EXISTS"
                          "  (SELECT 1 FROM claims WHERE run_id = runs.id AND seq = ?)"
                          "  ORDER BY id DESC LIMIT 1",
                          "ii", job_id, seq);
}

/* Steps from run to run, and so over all the files of an active one. */
static int find_ended_with_unprocessed(Journal *journal, int64_t job_id, int64_t *run_id,
                                       GError **error) {
    return database_query(
        journal, row_read_number, run_id, error,
        "WITH RECURSIVE step (id) AS (SELECT ?2 UNION ALL"
        "  SELECT (SELECT max(run_id) FROM claims INDEXED BY unprocessed_by_run"
        "    WHERE job_id = ?1 AND unprocessed AND run_id < step.id)"
        "  FROM step WHERE id IS NOT NULL)"
        "SELECT id FROM step CROSS JOIN runs USING (id) WHERE result != 0 LIMIT 1",
        "ii", job_id, INT64_MAX);
}

int journal_find_unprocessed(Journal *journal, int64_t job_id, const char *path, int64_t *run_id,
                             GError **error) {
    *run_id = 0;
    if (!path)
        return find_ended_with_unprocessed(journal, job_id, run_id, error);
    return database_query(journal, row_read_number, run_id, error,
                          "SELECT max(run_id) FROM claims INDEXED BY unprocessed_by_path"
                          "  WHERE job_id = ? AND path = ? AND unprocessed",
                          "ib", job_id, path);
}

int journal_find_last_run(Journal *journal, int64_t job_id, int64_t *run_id, GError **error) {
    *run_id = 0;
    return database_query(journal, row_read_number, run_id, error,
                          "SELECT max(id) FROM runs WHERE job_id = ?", "i", job_id);
}
