#include <stdlib.h>
#include <string.h>

#include "client.h"
#include "run-view.h"

/* Short, so that the daemon soon stops waiting on behalf of a command that has been killed. */
#define WAIT_STEP_MS "10000"

static int read_parameters(const Arguments *arguments, json_t *parameters, GError **error) {
    for (const char *const *pair = arguments_values(arguments, "param"); *pair; pair++) {
        const char *equals = strchr(*pair, '=');

        if (!equals || equals == *pair)
            return misuse(error, "--param takes NAME=VALUE, not '%s'", *pair);
        if (!g_utf8_validate(*pair, -1, NULL))
            return misuse(error, "--param takes UTF-8 text, which '%s' is not", *pair);
        json_object_setn_new(parameters, *pair, equals - *pair, json_string(equals + 1));
    }
    return 0;
}

static int await_end(Client *client, const char *run_id, json_t **job_run, GError **error) {
    while (!run_view_has_ended(*job_run)) {
        g_clear_pointer(job_run, json_decref);
        int r = client_get(client, "runs/wait", QUERY("run_id", run_id, "timeout_ms", WAIT_STEP_MS),
                           job_run, error);
        if (r < 0)
            return r;
    }
    return 0;
}

static void print_state(const char *run_id, const json_t *job_run) {
    const char *message = run_view_message(job_run);

    print_line("Run %s of %s: %s%s%s", run_id, member_string(job_run, "run_name"),
               run_view_state(job_run), *message ? ", " : "", message);
}

static int run(const Arguments *arguments, GError **error) {
    g_autoptr(Client) client = client_new(arguments);
    g_autoptr(json_t) body = json_pack("{s{}}", "job_parameters");
    g_autoptr(json_t) started = NULL;
    g_autoptr(json_t) job_run = NULL;
    bool wait = arguments_has(arguments, "wait");

    int r = read_parameters(arguments, json_object_get(body, "job_parameters"), error);
    if (r >= 0)
        r = client_post(client, "jobs/run", QUERY("job", arguments_operand(arguments, 0)), body,
                        &started, error);
    if (r < 0)
        return r;

    NumberText run_id = number_text(member_number(started, "run_id"));
    r = client_get(client, "runs/get", QUERY("run_id", run_id.text), &job_run, error);
    if (r >= 0 && wait)
        r = await_end(client, run_id.text, &job_run, error);
    if (r < 0)
        return r;

    if (!print_as_json(arguments, job_run))
        print_state(run_id.text, job_run);
    return !wait || g_str_equal(run_view_state(job_run), "SUCCESS") ? EXIT_SUCCESS : EXIT_FAILURE;
}

const Command command_run = {
    .name = "run",
    .operands = "JOB",
    .summary = "Start a run of a job now",
    .description = "Starts a run of a job now, and prints it. The run takes no arrivals, and "
                   "leaves the trigger's timers alone. JOB is a key, an id or a unique name.\n\n"
                   "  landfall run orders --param day=2026-01-01 --wait",
    .options =
        (const Option[]){
            {"param", "NAME=VALUE", "Override a job parameter for this run.", true},
            {"wait", NULL, "Return once the run has ended, and exit 1 unless it succeeded."},
            {0},
        },
    .prints_results = true,
    .run = run,
};
