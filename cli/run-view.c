#include "run-view.h"

#include "printer.h"

static const char *state_member(const json_t *run, const char *key) {
    const char *text = member_string(json_object_get(run, "state"), key);

    return text ? text : "";
}

bool run_view_has_ended(const json_t *run) {
    static const char *const final_states[] = {"TERMINATED", "SKIPPED", "INTERNAL_ERROR", NULL};

    return g_strv_contains(final_states, state_member(run, "life_cycle_state"));
}

const char *run_view_state(const json_t *run) {
    const char *life_cycle = state_member(run, "life_cycle_state");

    return g_str_equal(life_cycle, "TERMINATED") ? state_member(run, "result_state") : life_cycle;
}

const char *run_view_message(const json_t *run) {
    return state_member(run, "state_message");
}
