#include "client.h"
#include "landfall/util/timestamp.h"
#include "run-view.h"

static char *cell_duration(const json_t *job_run, const char *key) {
    int64_t duration_ms = member_number(job_run, key) - member_number(job_run, "start_time");

    return run_view_has_ended(job_run) ? g_strdup(duration_text(duration_ms).text) : NULL;
}

static char *cell_state(const json_t *job_run, const char *key) {
    const char *message = run_view_message(job_run);

    return g_strconcat(run_view_state(job_run), *message ? ": " : "", message, NULL);
}

static const Column columns[] = {
    {"RUN", "run_id", cell_number},
    {"JOB", "run_name", cell_text},
    {"TRIGGER", "trigger", cell_text},
    {"STARTED", "start_time", cell_time},
    {"TOOK", "end_time", cell_duration},
    {"STATE", "state", cell_state},
    {0},
};

static int run(const Arguments *arguments, GError **error) {
    g_autoptr(Client) client = client_new(arguments);
    g_autoptr(Printer) printer = printer_new(arguments, columns, "No runs.");

    return client_print_list(client, "runs", QUERY("job", arguments_operand(arguments, 0)), "runs",
                             printer, error);
}

const Command command_runs = {
    .name = "runs",
    .operands = "[JOB]",
    .summary = "List the runs of all jobs, or of one",
    .description = "Lists runs, oldest first. With --json, each is a Run object of Databricks' "
                   "Jobs API. JOB is a key, an id or a unique name.",
    .prints_results = true,
    .run = run,
};
