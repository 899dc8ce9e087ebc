#include "timers.h"

#include "definition/settings.h"

#define MAX_TIMER_SECONDS INT32_MAX

static int read_timer(const Value *map, const char *key, int64_t *duration_ms, GError **error) {
    int64_t seconds = 0;

    int r = value_read_integer(value_get(map, key), 0, MAX_TIMER_SECONDS, &seconds, error);
    *duration_ms = seconds * 1000;
    return r;
}

int trigger_read_timers(const Value *kind, const Value *options, TriggerRules *rules,
                        GError **error) {
    static const char *const origins[] = {"run_end", "trigger", NULL};
    unsigned origin = 0;

    int r = read_timer(kind, "min_time_between_triggers_seconds", &rules->cooldown_ms, error);
    if (r >= 0)
        r = read_timer(kind, "wait_after_last_change_seconds", &rules->quiet_ms, error);
    if (r >= 0)
        r = read_timer(options, "max_wait_seconds", &rules->max_wait_ms, error);
    if (r >= 0)
        r = setting_read_choice(value_get(options, "cooldown_from"), origins, &origin, error);
    rules->cooldown_from_firing = origin == 1;
    return r;
}
