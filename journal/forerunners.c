/* Which earlier runs and attempts had the same work to do. */

#include "database.h"
#include "landfall/run-records.h"

int journal_find_forerunner(Journal *journal, int64_t run_id, int64_t *earlier_id, GError **error) {
    /* Work that comes back is taken up at once, and a job has at most 1,000 runs at a time. */
    return database_query(
        journal, row_read_number, earlier_id, error,
        "SELECT iif(earlier.life_cycle = ?2, earlier.id, 0) FROM runs AS run,"
        "  (SELECT * FROM runs WHERE job_id = (SELECT job_id FROM runs WHERE id = ?1) AND id < ?1"
        "    ORDER BY id DESC LIMIT 1000) AS earlier"
        "  WHERE run.id = ?1 AND earlier.cause = run.cause AND earlier.file_count = run.file_count"
        "  AND (run.cause IN (?3, ?4) OR run.cause = ?5 AND earlier.trigger_ms = run.trigger_ms)"
        "  AND NOT EXISTS (SELECT 1 FROM claims AS own WHERE own.run_id = ?1 AND NOT EXISTS"
        "    (SELECT 1 FROM claims WHERE run_id = earlier.id AND seq = own.seq))"
        "  AND NOT EXISTS (SELECT 1 FROM run_tables AS own WHERE own.run_id = ?1 AND NOT EXISTS"
        "    (SELECT 1 FROM run_tables WHERE run_id = earlier.id AND name = own.name"
        "      AND data_version = own.data_version AND data_ms = own.data_ms))"
        "  ORDER BY earlier.id DESC LIMIT 1",
        "idddd", run_id, LIFE_INTERNAL_ERROR, CAUSE_FILE_ARRIVAL, CAUSE_TABLE, CAUSE_BACKFILL);
}

int journal_count_successes(Journal *journal, int64_t run_id, const TaskRecord *like,
                            int64_t *count, GError **error) {
    return database_query(journal, row_read_number, count, error,
                          "SELECT count(*) FROM tasks WHERE run_id = ? AND key = ?"
                          "  AND iteration = ? AND result = ?",
                          "itid", run_id, like->key, like->iteration, RESULT_SUCCESS);
}
