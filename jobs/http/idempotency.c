/*
 * A key names a piece of work: one task of one run, with its parameters. A run that was cut off
 * hands its work to a new run, so that one goes by the first's id.
 */

#include "http-task.h"
#include "landfall/util/cleanup.h"
#include "runs/references.h"

#define STATE_NUMBER "state_identity"
#define KEY_DIGITS 32

/* Every state folder has a run 1, and the other system may serve several. */
static int state_identity(Journal *journal, int64_t *identity, GError **error) {
    int r = journal_get_number(journal, STATE_NUMBER, identity, error);
    if (r < 0 || *identity != 0)
        return r;

    *identity = (int64_t)((uint64_t)g_random_int() << 32 | g_random_int() | 1);
    return journal_set_number(journal, STATE_NUMBER, *identity, error);
}

static int find_first_run(Journal *journal, int64_t *run_id, GError **error) {
    for (;;) {
        int64_t earlier_id = 0;

        int r = journal_find_forerunner(journal, *run_id, &earlier_id, error);
        if (r < 0 || earlier_id == 0)
            return r;
        *run_id = earlier_id;
    }
}

int idempotency_key_find(const ReferenceScope *scope, char **key, GError **error) {
    const TaskRecord *attempt = scope->attempt;
    int64_t first_run_id = scope->run->id;
    int64_t identity = 0;
    int64_t successes = 0;

    int r = state_identity(scope->journal, &identity, error);
    if (r >= 0)
        r = find_first_run(scope->journal, &first_run_id, error);
    /* To repair a task that has succeeded is to ask for the work again. */
    if (r >= 0 && scope->run->repair_count > 0)
        r = journal_count_successes(scope->journal, scope->run->id, attempt, &successes, error);
    if (r < 0)
        return r;

    g_autoptr(json_t) work =
        json_pack("[I I s I I O? O?]", (json_int_t)identity, (json_int_t)first_run_id, attempt->key,
                  (json_int_t)attempt->iteration, (json_int_t)successes, scope->run->parameters,
                  scope->input);
    g_autofree char *text = json_dumps(work, JSON_COMPACT | JSON_SORT_KEYS);
    g_autofree char *digest = g_compute_checksum_for_string(G_CHECKSUM_SHA256, text, -1);
    *key = g_strndup(digest, KEY_DIGITS);
    return 0;
}
