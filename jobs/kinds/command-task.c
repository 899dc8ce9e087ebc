#include "command-task.h"

#include <string.h>

#include "runs/references.h"

static void command_free(void *data) {
    CommandTask *own = data;

    g_ptr_array_unref(own->command);
    g_hash_table_unref(own->variables);
    g_free(own->directory);
    g_free(own);
}

static int command_read_variables(const TaskSource *source, Task *task, GError **error) {
    const Value *env = value_get(source->own, "env");
    const CommandTask *own = task->data;

    int r = value_expect_map(env, NULL, error);
    for (size_t i = 0; r >= 0 && i < value_count(env); i++) {
        const Value *member = value_at(env, i);
        char *text = NULL;

        if (!*member->key || strchr(member->key, '='))
            return place_error(member->key_place, error,
                               "the name of a variable cannot be empty or hold '='");
        r = task_read_template(source, task, member, &text, error);
        if (r >= 0)
            g_hash_table_insert(own->variables, g_strdup(member->key), text);
    }
    return r;
}

static int command_read(const TaskSource *source, Task *task, GError **error) {
    static const char *const keys[] = {"command", "env", NULL};
    const Value *command = value_get(source->own, "command");

    int r = value_expect_map(source->own, keys, error);
    if (r >= 0)
        r = value_expect_resolved(command, error);
    if (r < 0)
        return r;
    if (!command || command->kind != VALUE_LIST || value_count(command) == 0)
        return place_error(command ? command->place : source->own->place, error,
                           "'command' must be a list of the program and its arguments, such as "
                           "[./load.sh, --all]; for a shell, write [sh, -c, \"...\"]");

    CommandTask *own = task->data = g_new(CommandTask, 1);
    *own = (CommandTask){
        .command = g_ptr_array_new_with_free_func(g_free),
        .variables = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free),
        .directory = reading_folder(source->reading, command),
    };

    for (size_t i = 0; i < value_count(command); i++) {
        char *argument = NULL;

        r = task_read_template(source, task, value_at(command, i), &argument, error);
        if (r < 0)
            return r;
        g_ptr_array_add(own->command, argument);
    }
    return command_read_variables(source, task, error);
}

static int command_prepare(const Task *task, TaskStart *start, GError **error) {
    const CommandTask *own = task->data;
    GHashTableIter variables;
    void *name, *text;
    int r = 0;

    start->directory = g_strdup(own->directory);
    for (guint i = 0; r >= 0 && i < own->command->len; i++)
        r = task_start_add_argument(start, own->command->pdata[i], error);

    g_hash_table_iter_init(&variables, own->variables);
    while (r >= 0 && g_hash_table_iter_next(&variables, &name, &text)) {
        g_autofree char *value = NULL;

        r = references_replace(start->scope, text, &value, error);
        if (r >= 0)
            start->environment = g_environ_setenv(start->environment, name, value, TRUE);
    }
    return r;
}

const TaskKind command_task_kind = {"command_task", command_read, command_free, command_prepare};
