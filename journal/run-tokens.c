/* Idempotency tokens. One outlives a run that was deleted, so that it starts no second. */

#include "database.h"
#include "landfall/run-records.h"

int journal_find_run_token(Journal *journal, const RunToken *token, int64_t *run_id,
                           GError **error) {
    *run_id = 0;
    return database_query(journal, row_read_number, run_id, error,
                          "SELECT run_id FROM run_tokens"
                          "  WHERE job_id = ? AND principal = ? AND token = ?",
                          "itt", token->job_id, token->principal ?: "", token->text);
}

int journal_add_run_token(Journal *journal, const RunToken *token, const RunRecord *run,
                          GError **error) {
    return database_run(journal, error, "INSERT INTO run_tokens VALUES (?, ?, ?, ?, ?)", "ittii",
                        token->job_id, token->principal ?: "", token->text, run->id,
                        run->state.start_ms);
}

int journal_prune_run_tokens(Journal *journal, int64_t before_ms, GError **error) {
    return database_run(journal, error,
                        "DELETE FROM run_tokens WHERE time_ms < ?"
                        "  AND NOT EXISTS (SELECT 1 FROM runs WHERE id = run_id)",
                        "i", before_ms);
}
