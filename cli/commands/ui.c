#include "client.h"

static int run(const Arguments *arguments, GError **error) {
    g_autoptr(Client) client = client_new(arguments);
    g_autoptr(json_t) reply = NULL;

    int r = client_post(client, "page/link", QUERY("principal", arguments_operand(arguments, 0)),
                        NULL, &reply, error);
    if (r >= 0 && !print_as_json(arguments, reply))
        print_line("%s", member_string(reply, "url"));
    return r;
}

const Command command_ui = {
    .name = "ui",
    .operands = "[PRINCIPAL]",
    .summary = "Print a link that signs in to the status page",
    .description =
        "The page shows each job's arrivals, waits and runs as they happen, and can change "
        "nothing. It shows what you may see; the daemon's own user may name a PRINCIPAL to see "
        "what that one does. The link works once, within ten minutes. The daemon must be that of "
        "`exec` or `serve`, or have been started with --listen.\n\n"
        "  xdg-open \"$(landfall ui)\"",
    .prints_results = true,
    .run = run,
};
