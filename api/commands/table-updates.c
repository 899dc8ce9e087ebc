/* The route that stands in for a write to a table with no storage. */

#include "landfall/locations.h"
#include "routes.h"

static int check_may_update(const Request *request, const char *table, GError **error) {
    g_auto(Explanation) explanation =
        policy_explain_table(request->policy, request->caller.principal, ACCESS_WRITE, table);

    if (explanation.verdict == VERDICT_ALLOWED)
        return 0;
    if (access_is_admin(request))
        return explanation.verdict == VERDICT_DENIED
                   ? 0
                   : error_set(error, ENOENT,
                               "%s Declare it in the policy; with no policy file, a trigger that "
                               "names a table makes it",
                               explanation.reason);

    /* The same words whether or not the table exists. */
    return error_set(error, EACCES,
                     "'%s' may not update %s; that takes SELECT and MODIFY on the table, with USE "
                     "CATALOG and USE SCHEMA",
                     request->caller.principal, table);
}

static int route_update_table(Request *request, GError **error) {
    g_autofree char *table = NULL;
    const char *name = NULL;
    int64_t version = 0;

    int r = request_require_string(request, "table", &name, error);
    if (r >= 0)
        r = table_name_parse(name, &table, error);
    if (r >= 0)
        r = check_may_update(request, table, error);
    if (r >= 0)
        r = scheduler_update_table(request->daemon->scheduler, table, &version, error);
    if (r < 0)
        return r;
    return request_reply(request,
                         json_pack("{ss sI}", "table", table, "version", (json_int_t)version));
}

const Route table_updates_routes[] = {
    {"POST", API_PREFIX "tables/update", route_update_table},
    {0},
};
