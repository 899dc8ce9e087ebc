#include <stdlib.h>

#include "client.h"

static void print_answer(const json_t *answer, bool allowed) {
    const json_t *fix;
    size_t i;

    print_line("%s: %s", allowed ? "yes" : "no", member_string(answer, "reason"));
    json_array_foreach(json_object_get(answer, "fixes"), i, fix) {
        print_line("  %s", json_string_value(fix));
    }
}

static int run(const Arguments *arguments, GError **error) {
    g_autoptr(Client) client = client_new(arguments);
    const char *principal = arguments_operand(arguments, 0);
    const char *access = arguments_operand(arguments, 1);
    g_autoptr(json_t) answer = NULL;
    g_autofree char *path = NULL;

    if (!g_str_equal(access, "read") && !g_str_equal(access, "write"))
        return misuse(error, "the access must be read or write, not '%s'", access);

    int r = client_spell_path(client, arguments_operand(arguments, 2), &path, error);
    if (r >= 0)
        r = client_get(client, "can", QUERY("principal", principal, "access", access, "path", path),
                       &answer, error);
    if (r < 0)
        return r;

    bool allowed = json_is_true(json_object_get(answer, "allowed"));
    if (!print_as_json(arguments, answer))
        print_answer(answer, allowed);
    return allowed ? EXIT_SUCCESS : EXIT_FAILURE;
}

const Command command_can = {
    .name = "can",
    .operands = "PRINCIPAL read|write PATH",
    .summary = "Say whether a principal may read or write a path, and why",
    .description = "Answers yes, with the grant that allows it, or no, with the GRANT statements "
                   "that are missing. Exits 0 for yes and 1 for no. PATH is spelt /Volumes/..., "
                   "dbfs:/Volumes/... or by the real mount point, and need not exist.\n\n"
                   "  landfall can producer write /Volumes/main/landing/orders",
    .prints_results = true,
    .run = run,
};
