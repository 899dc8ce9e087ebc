#include "client.h"

static const Column columns[] = {
    {"JOB", "job", cell_text},   {"STATE", "state", cell_text}, {"DEADLINE", "deadline", cell_time},
    {"PATH", "path", cell_text}, {"WHY", "message", cell_text}, {0},
};

static int run(const Arguments *arguments, GError **error) {
    g_autoptr(Client) client = client_new(arguments);
    g_autoptr(Printer) printer = printer_new(arguments, columns, "No deliveries are waiting.");

    return client_print_list(client, "deliveries", QUERY("job", arguments_operand(arguments, 0)),
                             "deliveries", printer, error);
}

const Command command_deliveries = {
    .name = "deliveries",
    .operands = "[JOB]",
    .summary = "List the deliveries that have not run, and why",
    .description = "Lists each marker or manifest whose delivery has not run, as waiting, "
                   "verifying, malformed, mismatched or overdue, and names the files at fault.",
    .prints_results = true,
    .run = run,
};
