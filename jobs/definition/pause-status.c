#include "pause-status.h"

GPtrArray *job_list_triggers(const Value *settings) {
    static const char *const keys[] = {"trigger", "schedule", "continuous"};
    const Value *list = value_get(settings, "triggers");
    GPtrArray *triggers = g_ptr_array_new();

    for (size_t i = 0; i < G_N_ELEMENTS(keys); i++)
        if (value_get(settings, keys[i]))
            g_ptr_array_add(triggers, value_get(settings, keys[i]));
    for (size_t i = 0; i < value_count(list); i++)
        g_ptr_array_add(triggers, value_at(list, i));
    return triggers;
}

bool pause_status_is_paused(const Value *status) {
    return status && status->text && g_ascii_strcasecmp(status->text, "PAUSED") == 0;
}

bool job_has_paused_trigger(const Value *settings) {
    g_autoptr(GPtrArray) triggers = job_list_triggers(settings);

    for (guint i = 0; i < triggers->len; i++)
        if (pause_status_is_paused(value_get(triggers->pdata[i], "pause_status")))
            return true;
    return false;
}

void job_unpause_triggers(Value *settings) {
    g_autoptr(GPtrArray) triggers = job_list_triggers(settings);

    for (guint i = 0; i < triggers->len; i++) {
        const Value *status = value_get(triggers->pdata[i], "pause_status");

        /* A misspelt status stays, for the job's reader to refuse. */
        if (pause_status_is_paused(status) || (status && status->unresolved))
            value_put(triggers->pdata[i], "pause_status",
                      value_new(VALUE_STRING, status->place, "UNPAUSED"));
    }
}
