#include <inttypes.h>

#include "client.h"

static int run(const Arguments *arguments, GError **error) {
    g_autoptr(Client) client = client_new(arguments);
    const char *timeout = arguments_value(arguments, "timeout");
    g_autoptr(json_t) reply = NULL;
    int64_t timeout_ms = 0;
    const json_t *job;
    size_t i;

    int r = argument_read_duration("--timeout", timeout, &timeout_ms, error);
    if (r >= 0)
        r = client_post(client, "settle",
                        QUERY("drain", query_flag(arguments_has(arguments, "drain")), "timeout_ms",
                              timeout ? number_text(timeout_ms).text : NULL),
                        NULL, &reply, error);
    if (r < 0 || print_as_json(arguments, reply))
        return r;

    json_array_foreach(json_object_get(reply, "held"), i, job) {
        int64_t pending = member_number(job, "pending");

        print_line("%s still holds %" PRId64 " arrival%s: %s", member_string(job, "key"), pending,
                   plural(pending), member_string(job, "reason"));
    }
    return 0;
}

const Command command_settle = {
    .name = "settle",
    .summary = "Wait until nothing is left to do",
    .description = "Returns once all closed files are journalled, all triggers that are due have "
                   "fired, and no task is running. It names the jobs that still hold arrivals "
                   "because they are paused or denied.",
    .options =
        (const Option[]){
            {"drain", NULL,
             "Also wait out the timers of arrivals and retries. A manual clock is moved to them."},
            {"timeout", "D", "Give up and exit 1 after this much real time. The default is 60s."},
            {0},
        },
    .prints_results = true,
    .run = run,
};
