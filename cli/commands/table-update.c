#include <inttypes.h>

#include "client.h"

static int run(const Arguments *arguments, GError **error) {
    g_autoptr(Client) client = client_new(arguments);
    g_autoptr(json_t) update = NULL;

    int r = client_post(client, "tables/update", QUERY("table", arguments_operand(arguments, 0)),
                        NULL, &update, error);
    if (r < 0 || print_as_json(arguments, update))
        return r;

    print_line("Updated %s, to version %" PRId64 ".", member_string(update, "table"),
               member_number(update, "version"));
    return 0;
}

const Command command_table_update = {
    .name = "table-update",
    .operands = "C.S.T",
    .summary = "Record an update of a table that has no storage",
    .description = "Records an update of the table CATALOG.SCHEMA.TABLE, for the jobs that watch "
                   "it. It stands in for a write to a table that has no storage here, and takes "
                   "what a write would: SELECT and MODIFY, or an admin.",
    .prints_results = true,
    .run = run,
};
