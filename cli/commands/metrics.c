#include <stdio.h>

#include "client.h"

static int run(const Arguments *arguments, GError **error) {
    g_autoptr(Client) client = client_new(arguments);
    g_autoptr(GString) text = NULL;

    int r = client_get_bytes(client, "metrics", NULL, &text, error);
    if (r < 0)
        return r;
    (void)fwrite(text->str, 1, text->len, stdout);
    return print_flush(error);
}

const Command command_metrics = {
    .name = "metrics",
    .summary = "Print the metrics, in Prometheus' format",
    .description = "Prints what the control socket serves at /metrics: for each job its arrivals, "
                   "runs and objectives, and for each destination its alerts.",
    .run = run,
};
