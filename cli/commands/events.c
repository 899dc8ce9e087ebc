#include "client.h"

static int run(const Arguments *arguments, GError **error) {
    g_autoptr(Client) client = client_new(arguments);
    g_autoptr(Printer) printer = printer_new(arguments, event_columns, "No events.");
    int64_t after_seq = 0;

    int r = argument_read_number("--after", arguments_value(arguments, "after"), &after_seq, error);
    if (r < 0)
        return r;
    return client_print_list(client, "events",
                             QUERY("after_seq", number_text(after_seq).text, "all",
                                   query_flag(arguments_has(arguments, "all")), "wait",
                                   query_flag(arguments_has(arguments, "follow"))),
                             "events", printer, error);
}

const Command command_events = {
    .name = "events",
    .summary = "List the files that were created, modified and deleted",
    .description = "Lists the journal, oldest first: one event for each file that was finished or "
                   "deleted. It includes every file that was closed before the command started.",
    .options =
        (const Option[]){
            {"all", NULL, "Add temporary names and discarded writes."},
            {"after", "SEQ", "Start after the event with this number."},
            {"follow", NULL, "Keep printing events as they happen."},
            {0},
        },
    .prints_results = true,
    .run = run,
};
