#include "client.h"

static int run(const Arguments *arguments, GError **error) {
    g_autoptr(Client) client = client_new(arguments);
    g_autoptr(Printer) printer = printer_new(arguments, event_columns, "No files.");
    const char *run_text = arguments_operand(arguments, 0);
    const char *job = arguments_value(arguments, "job");
    bool unprocessed = arguments_has(arguments, "unprocessed");
    int64_t run_id = 0;

    if (run_text ? job || unprocessed : !job || !unprocessed)
        return misuse(error, "files takes either RUN, or both --job JOB and --unprocessed");
    if (job)
        return client_print_list(client, "jobs/unprocessed", QUERY("job", job), "files", printer,
                                 error);

    int r = argument_read_number("RUN", run_text, &run_id, error);
    if (r < 0)
        return r;
    return client_print_list(client, "runs/files", QUERY("run_id", number_text(run_id).text),
                             "files", printer, error);
}

const Command command_files = {
    .name = "files",
    .operands = "[RUN]",
    .summary = "List a run's arrivals, or a job's unprocessed ones",
    .description = "Lists the arrivals that a run was given, or those of a job that no successful "
                   "run has had yet.\n\n"
                   "  landfall files 1\n"
                   "  landfall files --job orders --unprocessed",
    .options =
        (const Option[]){
            {"job", "JOB", "The job: a key, an id or a unique name."},
            {"unprocessed", NULL, "List the arrivals that no successful run of the job has had."},
            {0},
        },
    .prints_results = true,
    .run = run,
};
