#include "client.h"

static int run(const Arguments *arguments, GError **error) {
    g_autoptr(Client) client = client_new(arguments);
    g_autoptr(json_t) summary = NULL;
    const json_t *warning;
    size_t i;

    int r = client_post(client, "reload", NULL, NULL, &summary, error);
    if (r < 0 || print_as_json(arguments, summary))
        return r;

    json_array_foreach(json_object_get(summary, "warnings"), i, warning) {
        print_notice("warning: %s", json_string_value(warning));
    }
    size_t volumes = json_array_size(json_object_get(summary, "volumes"));
    size_t jobs = json_array_size(json_object_get(summary, "jobs"));
    print_line("Reloaded: %zu volume%s and %zu job%s.", volumes, plural(volumes), jobs,
               plural(jobs));
    return 0;
}

const Command command_reload = {
    .name = "reload",
    .summary = "Read the policy and the job files again",
    .description = "Makes the daemon read its policy and its job files again, and returns once "
                   "they hold. If any of them has a fault, nothing changes. SIGHUP does the same, "
                   "and reports to the daemon's log.",
    .prints_results = true,
    .run = run,
};
