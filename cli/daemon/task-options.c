#include "task-options.h"

#include <string.h>

#include "paths.h"

/* Symlinks are kept, since one is how Python knows that it is in a virtual environment. */
static int read_python(const char *given, TaskOptions *options, GError **error) {
    if (!given)
        return 0;

    g_autofree char *found = g_find_program_in_path(given);
    if (!found)
        return misuse(error,
                      "--python: '%s' is no program; name an interpreter, such as "
                      ".venv/bin/python",
                      given);
    options->python = path_absolute(found);
    return 0;
}

static int read_workspace_paths(const char *const *pairs, TaskOptions *options, GError **error) {
    g_autoptr(GStrvBuilder) checked = g_strv_builder_new();

    for (; *pairs; pairs++) {
        const char *equals = strchr(*pairs, '=');

        if (**pairs != '/' || !equals || !equals[1])
            return misuse(error,
                          "--workspace-path: '%s' is not REMOTE=LOCAL, such as "
                          "/Workspace/Shared/etl=./src",
                          *pairs);

        g_autofree char *local = path_absolute(equals + 1);
        g_autofree char *remote = g_strndup(*pairs, equals - *pairs);
        g_autofree char *pair = g_strconcat(remote, "=", local, NULL);
        g_strv_builder_add(checked, pair);
    }
    options->workspace_paths = (const char *const *)g_strv_builder_end(checked);
    return 0;
}

int task_options_read(const Arguments *arguments, TaskOptions *options, GError **error) {
    options->mocks = arguments_values(arguments, "mock");

    int r = read_python(arguments_value(arguments, "python"), options, error);
    if (r < 0)
        return r;
    return read_workspace_paths(arguments_values(arguments, "workspace-path"), options, error);
}

void task_options_clear(TaskOptions *options) {
    g_free((char *)options->python);
    g_strfreev((GStrv)options->workspace_paths);
    *options = (TaskOptions){0};
}
