/* Making, listing and revoking tokens. A token never gives its maker more than they have. */

#include <inttypes.h>
#include <string.h>

#include "landfall/util/log.h"
#include "landfall/util/text.h"
#include "routes.h"
#include "tokens.h"

#define LONGEST_COMMENT 1000

/* Only the owner may act as others. An admin may not, since admins get no data by being so. */
static int read_holder(const Request *request, const char **principal, GError **error) {
    const Caller *caller = &request->caller;
    bool owner = access_require(request, ROLE_OWNER, "", NULL) == 0;
    const char *name = NULL;

    /* The new token would outlast the task, or the revocation of the old one. */
    if (caller->bound || request->over_tcp)
        return error_set(error, EACCES,
                         "%s may not make a token; run `landfall token` as an OS user",
                         caller->bound ? "a task, or a process below `landfall as`," : "a token");

    int r = request_require_string(request, "principal", &name, error);
    if (r < 0)
        return r;

    r = policy_find_principal(request->policy, name, principal, owner ? error : NULL);
    if (!owner && (r < 0 || *principal != caller->principal))
        return error_set(error, EACCES,
                         "'%s' may make tokens only for itself; the daemon's own user may make "
                         "them for anyone",
                         caller->principal);
    return r;
}

static int route_make_token(Request *request, GError **error) {
    TokenRecord token = {.created_ms = clock_now_ms(request->daemon->clock),
                         .maker_uid = request->caller.uid};
    g_autofree char *secret = NULL;
    const char *comment = NULL;
    int64_t lifetime_ms = 0;

    int r = read_holder(request, &token.principal, error);
    if (r >= 0)
        r = request_read_number(request, "lifetime_ms", &lifetime_ms, error);
    if (r >= 0)
        r = request_read_string(request, "comment", &comment, error);
    if (r >= 0 && comment && strlen(comment) > LONGEST_COMMENT)
        r = error_set(error, EINVAL, "a token's comment may have at most %d bytes",
                      LONGEST_COMMENT);
    if (r < 0)
        return r;

    token.comment = (char *)comment;
    token.expires_ms = lifetime_ms > 0 ? token.created_ms + lifetime_ms : 0;
    r = tokens_add(request->tokens, &token, &secret, error);
    if (r < 0)
        return r;

    log_info("uid %u made token %" PRId64 " for %s", token.maker_uid, token.id, token.principal);
    return request_reply(request,
                         json_pack("{sI so ss}", "token_id", (json_int_t)token.id, "principal",
                                   text_to_json(token.principal), "token", secret));
}

static int route_list_tokens(Request *request, GError **error) {
    json_t *tokens = tokens_list(request->tokens, request->policy, access_viewer(request));

    return request_reply(request, json_pack("{so}", "tokens", tokens));
}

static int route_revoke_token(Request *request, GError **error) {
    int64_t id = 0;

    int r =
        request->caller.bound ? access_require(request, ROLE_OPERATOR, "revoke a token", error) : 0;
    if (r >= 0)
        r = request_require_number(request, "token_id", &id, error);
    if (r >= 0)
        r = tokens_revoke(request->tokens, id, access_viewer(request), error);
    if (r < 0)
        return r;

    log_info("token %" PRId64 " was revoked by %s", id,
             request->caller.principal ?: "the daemon's own user");
    return request_reply(request, json_object());
}

const Route tokens_routes[] = {
    {"POST", API_PREFIX "tokens/create", route_make_token},
    {"GET", API_PREFIX "tokens", route_list_tokens},
    {"POST", API_PREFIX "tokens/revoke", route_revoke_token},
    {0},
};
