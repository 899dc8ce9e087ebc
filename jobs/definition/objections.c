#include "objections.h"

#include "landfall/util/log.h"
#include "pause-status.h"
#include "tables/table-watch.h"

#define SHORTEST_TIMER_SECONDS 60

G_GNUC_PRINTF(3, 4) static void object(Reading *reading, Place place, const char *format, ...) {
    va_list arguments;

    va_start(arguments, format);
    g_autofree char *message = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    reading_warn(&(Reading){.warnings = reading->objections}, place, "%s", message);
}

static void object_to_continuous_tasks(Reading *reading, const Value *tasks) {
    static const char *const refused[] = {"depends_on", "max_retries"};

    for (size_t i = 0; i < value_count(tasks); i++) {
        for (size_t k = 0; k < G_N_ELEMENTS(refused); k++) {
            const Value *value = value_get(value_at(tasks, i), refused[k]);
            if (setting_is_set(value))
                object(reading, value->key_place,
                       "Databricks allows no '%s' in a continuous job; take it out", refused[k]);
        }
    }
}

static void object_to_timers(Reading *reading, const Value *kind) {
    static const char *const keys[] = {"min_time_between_triggers_seconds",
                                       "wait_after_last_change_seconds"};

    for (size_t i = 0; i < G_N_ELEMENTS(keys); i++) {
        const Value *timer = value_get(kind, keys[i]);
        int64_t seconds = 0;

        if (timer && value_read_integer(timer, 1, SHORTEST_TIMER_SECONDS - 1, &seconds, NULL) >= 0)
            object(reading, timer->place, "%s is %d, and Databricks needs %d or more; raise it",
                   keys[i], (int)seconds, SHORTEST_TIMER_SECONDS);
    }
}

void job_object_to_limits(Reading *reading, const Value *settings) {
    g_autoptr(GPtrArray) triggers = job_list_triggers(settings);

    for (guint i = 0; i < triggers->len; i++) {
        const Value *file_arrival = value_get(triggers->pdata[i], "file_arrival");
        const Value *url = value_get(file_arrival, "url");

        if (url && url->text && !g_str_has_suffix(url->text, "/"))
            object(reading, url->place, "Databricks needs a url to end in a slash; write '%s/'",
                   url->text);
        object_to_timers(reading, file_arrival);
        object_to_timers(reading, trigger_table_update(triggers->pdata[i]));
    }
    if (value_get(settings, "continuous"))
        object_to_continuous_tasks(reading, value_get(settings, "tasks"));
}

static void object_to_addition(Reading *reading, const Value *addition) {
    if (addition)
        object(reading, addition->key_place,
               "'%s' is Landfall's own, and Databricks does not know it; move it to a second file "
               "given with --jobs",
               addition->key);
}

static void object_to_task(Reading *reading, const Value *task) {
    static const char *const kinds[] = {"command_task", "http_task"};

    for (; task; task = value_get(value_get(task, "for_each_task"), "task"))
        for (size_t i = 0; i < G_N_ELEMENTS(kinds); i++)
            object_to_addition(reading, value_get(task, kinds[i]));
}

void job_object_to_additions(Reading *reading, const Value *settings) {
    const Value *tasks = value_get(settings, "tasks");

    object_to_addition(reading, value_get(settings, "landfall"));
    for (size_t i = 0; i < value_count(tasks); i++)
        object_to_task(reading, value_at(tasks, i));
}

int objections_raise(const Reading *reading, GError **error) {
    const GPtrArray *all = reading->objections;

    if (all->len <= 1)
        return all->len == 0 ? 0 : error_set(error, EINVAL, "%s", (char *)all->pdata[0]);
    for (guint i = 0; i < all->len; i++)
        log_error("%s", (char *)all->pdata[i]);
    return error_set(error, EINVAL,
                     "Databricks would reject %u settings, which are all logged; the first: %s",
                     all->len, (char *)all->pdata[0]);
}
