#include "client.h"

static const Column columns[] = {
    {"TIME", "time", cell_time},
    {"SIZE", "size", cell_number},
    {"REASON", "reason", cell_text},
    {"PRINCIPAL", "principal", cell_text},
    {"MEANT FOR", "path", cell_text},
    {"KEPT AS", "file", cell_text},
    {0},
};

static int run(const Arguments *arguments, GError **error) {
    g_autoptr(Client) client = client_new(arguments);
    g_autoptr(Printer) printer = printer_new(arguments, columns, "Nothing has been recovered.");

    return client_print_list(client, "recovered", NULL, "recovered", printer, error);
}

const Command command_recovered = {
    .name = "recovered",
    .summary = "List the unfinished writes that were kept",
    .description = "Lists the writes that were never published, because the writer or the daemon "
                   "was cut off, and that are kept in recovered/ in the state folder. Each may be "
                   "incomplete. Copy what you want to keep, and delete the rest.",
    .prints_results = true,
    .run = run,
};
