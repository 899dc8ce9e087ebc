#include "client.h"

static char *cell_outcome(const json_t *alert, const char *key) {
    const char *failure = member_string(alert, "failure");

    return g_strconcat(member_string(alert, key), failure ? ": " : NULL, failure, NULL);
}

static const Column columns[] = {
    {"TIME", "time", cell_time},        {"JOB", "job", cell_text},
    {"EVENT", "event_type", cell_text}, {"TO", "destination", cell_text},
    {"TRIES", "attempts", cell_number}, {"NEXT TRY", "next_attempt_time", cell_time},
    {"STATE", "state", cell_outcome},   {0},
};

static int run(const Arguments *arguments, GError **error) {
    g_autoptr(Client) client = client_new(arguments);
    g_autoptr(Printer) printer = printer_new(arguments, columns, "No alerts.");
    const char *timeout = arguments_value(arguments, "timeout");
    int64_t timeout_ms = 0;

    int r = argument_read_duration("--timeout", timeout, &timeout_ms, error);
    if (r >= 0 && (timeout || arguments_has(arguments, "wait")))
        r = client_post(client, "alerts/flush",
                        QUERY("timeout_ms", timeout ? number_text(timeout_ms).text : NULL), NULL,
                        NULL, error);
    return r < 0 ? r : client_print_list(client, "alerts", NULL, "alerts", printer, error);
}

const Command command_alerts = {
    .name = "alerts",
    .summary = "List the alerts, sent and unsent",
    .description = "Lists the outbox, oldest first: each alert that is still to be sent, with why "
                   "its last attempt failed, and the last 1,000 others. With --json, each has its "
                   "payload. `landfall reload` tries the unsent ones again at once.",
    .options =
        (const Option[]){
            {"wait", NULL, "First wait until each alert that is due has had its attempt."},
            {"timeout", "D", "Wait so, and exit 1 after this much real time. The default is 60s."},
            {0},
        },
    .prints_results = true,
    .run = run,
};
