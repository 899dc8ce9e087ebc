#include "client.h"
#include "run-view.h"

static const Column columns[] = {
    {"RUN", "run_id", cell_number},
    {"JOB", "run_name", cell_text},
    {"TRIGGER", "trigger", cell_text},
    {"STARTED", "start_time", cell_time},
    {"TOOK", "end_time", cell_run_duration},
    {"STATE", "state", cell_run_state},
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
                   "Jobs API. JOB is a key, an id or a unique name. `landfall tasks RUN` shows the "
                   "tasks of one.",
    .prints_results = true,
    .run = run,
};
