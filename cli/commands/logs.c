#include <stdio.h>

#include "client.h"
#include "run-view.h"

/* How long output may lag while it is followed. The run's end is seen at once. */
#define FOLLOW_STEP_MS "100"

/* With --json, a longer line comes in pieces, so that memory does not grow with it. */
#define LONGEST_LINE_BYTES (1 << 20)

typedef struct {
    const Arguments *arguments;
    Client *client;
    int64_t run_id;
    const char *task_key;
    int64_t offset;
    GString *line; /* with --json, the start of a line whose end has not come yet */
} Reader;

static void print_json_line(Reader *reader) {
    g_autofree char *text = g_utf8_make_valid(reader->line->str, reader->line->len);
    g_autoptr(json_t) line = json_pack("{sI ss ss}", "run_id", (json_int_t)reader->run_id,
                                       "task_key", reader->task_key, "line", text);

    print_as_json(reader->arguments, line);
    g_string_truncate(reader->line, 0);
}

static void print_output(Reader *reader, const GString *bytes) {
    if (!arguments_has(reader->arguments, "json")) {
        (void)fwrite(bytes->str, 1, bytes->len, stdout);
        return;
    }
    for (size_t i = 0; i < bytes->len; i++) {
        bool starts_character = (bytes->str[i] & 0xc0) != 0x80;
        size_t limit = LONGEST_LINE_BYTES + (starts_character ? 0 : 3);

        if (bytes->str[i] == '\n' || reader->line->len >= limit)
            print_json_line(reader);
        if (bytes->str[i] != '\n')
            g_string_append_c(reader->line, bytes->str[i]);
    }
}

/* Prints all that the task has written since the last call. */
static int catch_up(Reader *reader, GError **error) {
    for (;;) {
        g_autoptr(GString) bytes = NULL;

        int r =
            client_get_bytes(reader->client, "runs/log",
                             QUERY("run_id", number_text(reader->run_id).text, "task_key",
                                   reader->task_key, "offset", number_text(reader->offset).text),
                             &bytes, error);
        if (r < 0 || bytes->len == 0)
            return r;

        reader->offset += bytes->len;
        print_output(reader, bytes);
        r = print_flush(error);
        if (r < 0)
            return r;
    }
}

static bool task_has_ended(const json_t *job_run, const char *task_key) {
    const json_t *task;
    size_t i;

    json_array_foreach(json_object_get(job_run, "tasks"), i, task) {
        if (g_strcmp0(member_string(task, "task_key"), task_key) == 0 && run_view_has_ended(task))
            return true;
    }
    return run_view_has_ended(job_run);
}

static int print_task(Reader *reader, const char *task_key, GError **error) {
    bool more = arguments_has(reader->arguments, "follow");

    reader->task_key = task_key;
    reader->offset = 0;
    int r = catch_up(reader, error);

    /* The state is read before the output, so nothing can be written after the last look. */
    while (r >= 0 && more) {
        g_autoptr(json_t) job_run = NULL;

        r = client_get(
            reader->client, "runs/wait",
            QUERY("run_id", number_text(reader->run_id).text, "timeout_ms", FOLLOW_STEP_MS),
            &job_run, error);
        more = !task_has_ended(job_run, task_key);
        if (r >= 0)
            r = catch_up(reader, error);
    }
    if (reader->line->len > 0)
        print_json_line(reader);
    return r;
}

static int print_all_tasks(Reader *reader, GError **error) {
    g_autoptr(json_t) job_run = NULL;

    int r = client_get(reader->client, "runs/get",
                       QUERY("run_id", number_text(reader->run_id).text), &job_run, error);
    const json_t *tasks = json_object_get(job_run, "tasks");

    for (size_t i = 0; r >= 0 && i < json_array_size(tasks); i++) {
        const char *task_key = member_string(json_array_get(tasks, i), "task_key");

        if (json_array_size(tasks) > 1 && !arguments_has(reader->arguments, "json"))
            print_line("==> %s <==", task_key);
        r = print_task(reader, task_key, error);
    }
    return r;
}

static int run(const Arguments *arguments, GError **error) {
    g_autoptr(Client) client = client_new(arguments);
    g_autoptr(GString) line = g_string_new(NULL);
    Reader reader = {.arguments = arguments, .client = client, .line = line};
    const char *task_key = arguments_operand(arguments, 1);

    int r = argument_read_number("RUN", arguments_operand(arguments, 0), &reader.run_id, error);
    if (r < 0)
        return r;
    return task_key ? print_task(&reader, task_key, error) : print_all_tasks(&reader, error);
}

const Command command_logs = {
    .name = "logs",
    .operands = "RUN [TASK]",
    .summary = "Print what a run's tasks wrote",
    .description = "Prints what a run's tasks wrote to standard output and standard error, byte "
                   "for byte. With several tasks and no TASK, each comes under a heading.",
    .options =
        (const Option[]){
            {"follow", NULL, "Keep printing until the task, or with no TASK the run, has ended."},
            {0},
        },
    .prints_results = true,
    .run = run,
};
