#include "references.h"

#include <inttypes.h>
#include <string.h>

#include "landfall/util/cleanup.h"
#include "landfall/util/spelling.h"
#include "landfall/util/text.h"
#include "run-json.h"

#define PARAMETER_PREFIX "job.parameters."

/* A default is repeated for each reference to it, so without a bound a small file could explode. */
#define MAX_RESULT_BYTES (1 << 20)

typedef struct {
    const ReferenceScope *scope;
    GString *result;
    bool in_default; /* of a parameter, which may not refer to another */
} Expansion;

typedef enum {
    NAME_JOB_ID,
    NAME_JOB_NAME,
    NAME_RUN_ID,
    NAME_TRIGGER_TYPE,
    NAME_LOCATION,
    NAME_TASK_NAME,
    NAME_COUNT,
} Name;

static const char *const names[] = {
    [NAME_JOB_ID] = "job.id",
    [NAME_JOB_NAME] = "job.name",
    [NAME_RUN_ID] = "job.run_id",
    [NAME_TRIGGER_TYPE] = "job.trigger.type",
    [NAME_LOCATION] = "job.trigger.file_arrival.location",
    [NAME_TASK_NAME] = "task.name",
    [NAME_COUNT] = NULL,
};

static int expand_text(Expansion *expansion, const char *text, GError **error);

/* Whether Databricks would replace it. */
static bool is_reference(const char *name) {
    static const char *const namespaces[] = {"job.", "task.", "tasks.", "workspace.", "backfill."};
    static const char *const deprecated[] = {
        "job_id",     "run_id",     "parent_run_id",    "task_key",
        "start_date", "start_time", "task_retry_count", NULL,
    };

    for (size_t i = 0; i < G_N_ELEMENTS(namespaces); i++)
        if (g_str_has_prefix(name, namespaces[i]))
            return true;
    return g_strv_contains(deprecated, name);
}

static const char *run_given_value(const RunRecord *run, const char *name) {
    for (size_t i = 0; run && i < json_array_size(run->parameters); i++) {
        const json_t *parameter = json_array_get(run->parameters, i);
        if (g_strcmp0(json_string_value(json_object_get(parameter, "name")), name) == 0)
            return json_string_value(json_object_get(parameter, "value"));
    }
    return NULL;
}

static int expand_parameter(Expansion *expansion, const char *quoted, GError **error) {
    size_t length = strlen(quoted);
    bool ticks = length >= 2 && quoted[0] == '`' && quoted[length - 1] == '`';
    g_autofree char *name = ticks ? g_strndup(quoted + 1, length - 2) : g_strdup(quoted);
    const ReferenceScope *scope = expansion->scope;

    if (expansion->in_default)
        return error_set(error, EINVAL, "it cannot refer to another parameter");
    int r = job_check_parameter(scope->job, name, error);
    if (r < 0)
        return r;

    const char *given = run_given_value(scope->run, name);
    if (given) {
        g_string_append(expansion->result, given);
        return 0;
    }

    const char *fallback = json_string_value(json_object_get(scope->job->parameters, name));
    Expansion inner = {scope, expansion->result, .in_default = true};
    r = text_check_no_variable(fallback, error);
    if (r >= 0)
        r = expand_text(&inner, fallback, error);
    if (r < 0)
        g_prefix_error(error, "in the default of parameter '%s': ", name);
    return r;
}

static int unknown_reference(const char *name, GError **error) {
    const char *nearest = spelling_nearest(name, names);
    if (nearest)
        return error_set(error, EINVAL, "unknown reference {{%s}}; did you mean {{%s}}?", name,
                         nearest);

    g_autofree char *known = g_strjoinv(", ", (char **)names);
    return error_set(error, EINVAL,
                     "the reference {{%s}} is not supported; there are %s and " PARAMETER_PREFIX
                     "NAME",
                     name, known);
}

static int expand_reference(Expansion *expansion, const char *name, GError **error) {
    static const RunRecord sample;
    const ReferenceScope *scope = expansion->scope;
    const RunRecord *run = scope->run ?: &sample;
    const Watch *watch = scope->job->watch;
    g_autofree char *value = NULL;
    Name which = 0;

    if (g_str_has_prefix(name, PARAMETER_PREFIX))
        return expand_parameter(expansion, name + strlen(PARAMETER_PREFIX), error);

    while (names[which] && !g_str_equal(names[which], name))
        which++;
    switch (which) {
    case NAME_JOB_ID:
        value = g_strdup_printf("%" PRId64, run->job_id);
        break;
    case NAME_JOB_NAME:
        value = g_strdup(scope->job->name);
        break;
    case NAME_RUN_ID:
        value = g_strdup_printf("%" PRId64, run->id);
        break;
    case NAME_TRIGGER_TYPE:
        value = g_ascii_strdown(run_cause_name(run->cause), -1);
        break;
    case NAME_LOCATION:
        if (!watch)
            return error_set(error, EINVAL, "{{%s}} needs a trigger.file_arrival", name);
        value = g_strdup(watch->url);
        break;
    case NAME_TASK_NAME:
        value = g_strdup(scope->task->key);
        break;
    case NAME_COUNT:
        return unknown_reference(name, error);
    }
    g_string_append(expansion->result, value);
    return 0;
}

static int expand_text(Expansion *expansion, const char *text, GError **error) {
    const char *open;

    while ((open = strstr(text, "{{"))) {
        size_t length = strcspn(open + 2, "{}");
        const char *close = open + 2 + length;
        g_autofree char *name = g_strstrip(g_strndup(open + 2, length));

        if (strncmp(close, "}}", 2) != 0 || !is_reference(name)) {
            /* One brace only, since in {{{job.id}}} the next opens a reference. */
            g_string_append_len(expansion->result, text, open + 1 - text);
            text = open + 1;
            continue;
        }

        g_string_append_len(expansion->result, text, open - text);
        int r = expand_reference(expansion, name, error);
        if (r < 0)
            return r;
        if (expansion->result->len > MAX_RESULT_BYTES)
            return error_set(error, E2BIG, "with its references replaced, the text is over 1 MiB");
        text = close + 2;
    }
    g_string_append(expansion->result, text);
    return 0;
}

int references_replace(const ReferenceScope *scope, const char *text, char **result,
                       GError **error) {
    g_autoptr(GString) replaced = g_string_new(NULL);
    Expansion expansion = {scope, replaced};

    int r = expand_text(&expansion, text, error);
    if (r >= 0)
        *result = g_string_free(g_steal_pointer(&replaced), FALSE);
    return r;
}

int references_job_parameters(const ReferenceScope *scope, json_t **parameters, GError **error) {
    g_autoptr(json_t) values = json_object();
    const char *name;
    json_t *fallback;

    json_object_foreach(scope->job->parameters, name, fallback) {
        g_autoptr(GString) value = g_string_new(NULL);

        int r = expand_parameter(&(Expansion){scope, value}, name, error);
        if (r < 0)
            return r;
        json_object_set_new(values, name, text_to_json(value->str));
    }
    *parameters = g_steal_pointer(&values);
    return 0;
}
