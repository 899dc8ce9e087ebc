#include "run-state.h"

#include "landfall/util/timestamp.h"

RunState run_state_ending(LifeCycle life_cycle, RunResult result, const char *format, ...) {
    RunState state = {life_cycle, result};
    va_list arguments;

    va_start(arguments, format);
    g_vsnprintf(state.message, sizeof(state.message), format, arguments);
    va_end(arguments);
    return state;
}

RunState run_state_timeout(int64_t timeout_ms) {
    RunState state =
        run_state_ending(LIFE_TERMINATED, RESULT_TIMEDOUT, "the time limit of %s ran out",
                         duration_text(timeout_ms).text);

    state.reason = REASON_TIMEOUT;
    return state;
}

RunState run_state_conclude(const RunState *state, const RunState *ending, int64_t now_ms) {
    RunState ended = *ending;

    ended.start_ms = state->start_ms;
    ended.end_ms = now_ms;
    return ended;
}

bool run_state_should_terminate(const RunState *state, const RunState *interruption) {
    return state->life_cycle == LIFE_RUNNING && interruption->life_cycle == LIFE_TERMINATED;
}

RunState run_state_terminating(const RunState *state, const RunState *interruption) {
    RunState terminating = run_state_conclude(state, interruption, 0);

    terminating.life_cycle = LIFE_TERMINATING;
    terminating.result = RESULT_NONE;
    return terminating;
}

RunState run_state_after_crash(const RunState *state, int64_t now_ms) {
    RunState ending = internal_failure("cut off when the daemon died");

    if (state->life_cycle == LIFE_TERMINATING) {
        ending = *state;
        ending.life_cycle = LIFE_TERMINATED;
        ending.result = state->reason == REASON_TIMEOUT ? RESULT_TIMEDOUT : RESULT_CANCELED;
    }
    return run_state_conclude(state, &ending, now_ms);
}
