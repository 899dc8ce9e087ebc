#include "retry.h"

#define HTTP_GONE 410

/* The receiver is down or busy, which says nothing against this alert. */
static bool is_outage(int status) {
    return status == 0 || status == 408 || status == 429 || (status >= 502 && status <= 504);
}

/* Up to a fifth is taken off, by the alert's random id, so that daemons do not retry in step. */
static int64_t back_off_ms(const AlertRecord *alert) {
    int64_t full_ms = MIN(RETRY_FIRST_MS << MIN(alert->attempts - 1, 20), RETRY_LONGEST_MS);

    return full_ms - full_ms * (g_str_hash(alert->message_id) % 200) / 1000;
}

static char *describe_failure(const HttpOutcome *outcome) {
    bool redirect = outcome->status / 100 == 3;

    if (outcome->status == 0)
        return g_strdup(outcome->failure);
    return g_strdup_printf("the receiver answered %d%s", outcome->status,
                           redirect ? ", and redirects are not followed; give the final url" : "");
}

void retry_decide(AlertRecord *alert, const HttpOutcome *outcome, int64_t now_ms) {
    bool refused = !is_outage(outcome->status);

    alert->attempts++;
    g_clear_pointer(&alert->failure, g_free);
    if (outcome->status / 100 == 2) {
        alert->state = ALERT_SENT;
        return;
    }

    alert->failure = describe_failure(outcome);
    alert->due_ms =
        now_ms + MAX(back_off_ms(alert), MIN(outcome->retry_after_ms, RETRY_AFTER_LONGEST_MS));
    if (outcome->status == HTTP_GONE || (refused && alert->attempts >= RETRY_GIVE_UP_AT))
        alert->state = ALERT_DROPPED;
    else if (refused && alert->attempts >= RETRY_STEP_ASIDE_AT && outcome->retry_after_ms == 0)
        alert->state = ALERT_REFUSED;
    else
        alert->state = ALERT_WAITING;
}
