#include "metastore-commit.h"

#include "landfall/metastore-records.h"
#include "landfall/util/log.h"
#include "landfall/volume-moves.h"

static char *describe_call(const MetastoreRequest *request, const MetastoreEdit *edit) {
    static const char *const verbs[] = {
        [METASTORE_CREATE] = "create",
        [METASTORE_UPDATE] = "update",
        [METASTORE_DELETE] = "delete",
        [METASTORE_GRANT] = "update the grants on",
    };

    return g_strchomp(g_strjoin(" ", verbs[request->verb], securable_kind_name(request->query.kind),
                                edit->name, NULL));
}

static int store(const MetastoreCommit *commit, const char *call, const MetastoreEdit *edit,
                 VolumeMoves *moves, GError **error) {
    g_autoptr(Policy) old = authority_policy(commit->authority);
    g_auto(GStrv) added = policy_facts_beyond(edit->policy, old);
    g_auto(GStrv) removed = policy_facts_beyond(old, edit->policy);
    AuditRecord record = commit->actor;

    record.action = AUDIT_CALL_API;
    record.subject = call;
    int r = journal_begin(commit->journal, error);
    if (r < 0)
        return r;

    r = journal_write_metastore(commit->journal, edit->rows, error);
    if (r >= 0)
        r = volume_moves_record(moves, error);
    if (r >= 0)
        r = journal_audit_policy_change(commit->journal, &record, (const char *const *)added,
                                        (const char *const *)removed, error);
    return journal_end(commit->journal, r, error);
}

int metastore_commit(const MetastoreCommit *commit, const MetastoreRequest *request,
                     const MetastoreEdit *edit, GError **error) {
    const char *principal = commit->actor.principal;
    g_autofree char *call = describe_call(request, edit);
    g_autoptr(VolumeMoves) moves = NULL;
    g_autoptr(GError) cause = NULL;

    int r = volume_moves_begin(commit->volumes, edit->moves, principal, &moves, error);
    if (r >= 0)
        r = store(commit, call, edit, moves, error);
    if (r < 0)
        return r;

    /* A power loss must bring back neither a revoked grant nor a volume without its files. */
    if (journal_sync(commit->journal, &cause) < 0)
        log_error("a change of the policy may not outlast a power loss: %s", cause->message);
    volume_moves_conclude(moves);
    authority_set_policy(commit->authority, edit->policy);
    log_info("through the API: %s, by %s", call, principal ?: "the daemon's user");
    return 0;
}
