/* `pause`, and its opposite. */

#include <inttypes.h>

#include "client.h"

static int change(const Arguments *arguments, const char *route, const char *done, GError **error) {
    g_autoptr(Client) client = client_new(arguments);
    g_autoptr(json_t) job = NULL;

    int r = client_post(client, route, QUERY("job", arguments_operand(arguments, 0)), NULL, &job,
                        error);
    if (r < 0 || print_as_json(arguments, job))
        return r;

    int64_t pending = member_number(job, "pending");
    print_line("%s %s, with %" PRId64 " arrival%s pending.", done, member_string(job, "key"),
               pending, plural(pending));
    return 0;
}

static int run_pause(const Arguments *arguments, GError **error) {
    return change(arguments, "jobs/pause", "Paused", error);
}

static int run_resume(const Arguments *arguments, GError **error) {
    return change(arguments, "jobs/resume", "Resumed", error);
}

const Command command_pause = {
    .name = "pause",
    .operands = "JOB",
    .summary = "Keep a job's trigger from firing",
    .description = "Keeps a job's trigger from firing, also across reloads and restarts. Files "
                   "that arrive meanwhile wait for `landfall resume`, and active runs go on. JOB "
                   "is a key, an id or a unique name.",
    .prints_results = true,
    .run = run_pause,
};

const Command command_resume = {
    .name = "resume",
    .operands = "JOB",
    .summary = "Let a paused job's trigger fire again",
    .description = "Lets a paused job's trigger fire again. The files that arrived meanwhile join "
                   "its next run. JOB is a key, an id or a unique name.",
    .prints_results = true,
    .run = run_resume,
};
