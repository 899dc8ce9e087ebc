/*
 * A job's objectives: files keep coming, they succeed in time, and the job may read them. Each is
 * judged afresh from what the journal holds, and a change of verdict commits with its alert. So
 * there is one alert for a breach and one for its end, whatever restarts come between.
 */

#include "alerts-private.h"
#include "landfall/util/crash-point.h"
#include "landfall/util/log.h"
#include "landfall/util/text.h"
#include "landfall/util/timestamp.h"

typedef struct {
    int64_t breach_ms; /* from when it counts as breached, as things stand; or TIME_NONE */
    Event *oldest;     /* the arrival that has waited longest for success, or NULL */
} Finding;

static void finding_clear(Finding *finding) {
    g_clear_pointer(&finding->oldest, event_free);
}

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Finding, finding_clear)

const char *objective_name(Objective objective) {
    static const char *const names[] = {
        [OBJECTIVE_ARRIVAL] = "arrival_every_seconds",
        [OBJECTIVE_SUCCESS] = "success_within_seconds",
        [OBJECTIVE_ACCESS] = "access",
    };

    return names[objective];
}

static int64_t silent_since_ms(const Monitor *monitor, const JobState *state) {
    return MAX(monitor->expecting_since_ms, state->record.trigger.last_ms);
}

/* A limit that is met exactly is met. */
static int objective_judge(Scheduler *scheduler, const JobState *state, Objective objective,
                           Finding *finding, GError **error) {
    const Monitor *monitor = monitor_of(scheduler, state);
    const AlertRules *rules = monitor->rules;
    g_autoptr(GPtrArray) events = NULL;

    finding->breach_ms = TIME_NONE;
    if (objective == OBJECTIVE_ACCESS && state->denial)
        finding->breach_ms = 0;
    if (objective == OBJECTIVE_ARRIVAL && rules->arrival_every_ms)
        finding->breach_ms = silent_since_ms(monitor, state) + rules->arrival_every_ms + 1;
    if (objective != OBJECTIVE_SUCCESS || !rules->success_within_ms)
        return 0;

    int r =
        journal_read_unprocessed(scheduler->config.journal, state->record.id, 0, 1, &events, error);
    if (r < 0 || events->len == 0)
        return r;
    finding->oldest = g_ptr_array_steal_index(events, 0);
    finding->breach_ms = finding->oldest->time_ms + rules->success_within_ms + 1;
    return 0;
}

/* A job's principal can list its alerts, and may not learn of files that it may not read. */
static const char *finding_path(const Finding *finding, const JobState *state) {
    return finding->oldest && !state->denial ? finding->oldest->path : NULL;
}

static char *describe_breach(const Monitor *monitor, const JobState *state, Objective objective,
                             const Finding *finding) {
    const char *held = job_state_held_reason(state);

    if (objective == OBJECTIVE_ACCESS)
        return g_strdup_printf("the trigger has lost its access to %s, so %s will wait: %s",
                               job_state_subject(state), state->watch ? "arrivals" : "updates",
                               state->denial);
    if (!finding->oldest)
        return g_strdup_printf("no file has arrived in %s since %s, and one is expected every %s",
                               state->watch->url,
                               timestamp_text(silent_since_ms(monitor, state)).text,
                               duration_text(monitor->rules->arrival_every_ms).text);
    return g_strdup_printf("%s arrived at %s, and no run has succeeded with it within %s%s%s",
                           finding_path(finding, state) ?: "a file",
                           timestamp_text(finding->oldest->time_ms).text,
                           duration_text(monitor->rules->success_within_ms).text,
                           held ? "; the job is held: " : "", held ?: "");
}

static char *describe_recovery(const AlertRules *rules, const JobState *state,
                               Objective objective) {
    if (objective == OBJECTIVE_ACCESS && job_state_subject(state))
        return g_strdup_printf("the trigger has its access to %s again", job_state_subject(state));
    if (objective == OBJECTIVE_ARRIVAL && rules->arrival_every_ms)
        return g_strdup_printf("files arrive in %s in time again", state->watch->url);
    if (objective == OBJECTIVE_SUCCESS && rules->success_within_ms)
        return g_strdup("no arrival is overdue any more");
    return g_strdup_printf("the objective %s no longer applies", objective_name(objective));
}

static int objective_announce(Scheduler *scheduler, Notice *notice, Objective objective,
                              bool breached, GError **error) {
    const JobState *state = notice->state;
    const AlertRules *rules = monitor_of(scheduler, state)->rules;
    /* A job that may not read its files never gets as far as failing. */
    bool as_failure = objective == OBJECTIVE_ACCESS || !rules->notify;

    int r = change_begin(scheduler, error);
    if (r < 0)
        return r;
    r = journal_set_breached(scheduler->config.journal, state->record.id, objective_name(objective),
                             "", breached, error);
    if (r >= 0)
        r = notice_send(scheduler, notice, rules->notify,
                        as_failure ? rules->job.recipients[ON_FAILURE] : NULL, error);
    crash_point("breach-written");
    return change_end(scheduler, r, error);
}

static int objective_turn(Scheduler *scheduler, const JobState *state, Objective objective,
                          const Finding *finding, GError **error) {
    Monitor *monitor = monitor_of(scheduler, state);
    bool breached = !monitor->breached[objective];
    g_autofree char *sentence = breached ? describe_breach(monitor, state, objective, finding)
                                         : describe_recovery(monitor->rules, state, objective);
    g_auto(Notice) notice = {state, breached ? BREACH_EVENT : RECOVERY_EVENT, sentence,
                             .details = json_pack("{ss}", "slo", objective_name(objective))};

    if (breached)
        notice_suggest_for_job(&notice, "why", "");
    if (breached && finding_path(finding, state)) {
        text_set_json_exact(notice.details, "path", finding->oldest->path);
        notice_suggest_for_job(&notice, "files --job", " --unprocessed");
    }

    int r = objective_announce(scheduler, &notice, objective, breached, error);
    if (r < 0)
        return r;
    crash_point("breach-committed");

    monitor->breached[objective] = breached;
    /* A change of access has a line in the log already. */
    if (objective != OBJECTIVE_ACCESS)
        log_message(breached ? LOG_LEVEL_WARNING : LOG_LEVEL_INFO, "%s: %s", state->key, sentence);
    return 0;
}

int objectives_check(Scheduler *scheduler, const JobState *state, GError **error) {
    Monitor *monitor = monitor_of(scheduler, state);
    int64_t now_ms = scheduler_now_ms(scheduler);
    int64_t next_ms = TIME_NONE;

    /* While the job is missing from the files, its verdicts stand. */
    for (Objective objective = 0; state->job && objective < OBJECTIVE_COUNT; objective++) {
        g_auto(Finding) finding = {0};

        int r = objective_judge(scheduler, state, objective, &finding, error);
        bool breached = finding.breach_ms != TIME_NONE && finding.breach_ms <= now_ms;
        if (r >= 0 && breached != monitor->breached[objective])
            r = objective_turn(scheduler, state, objective, &finding, error);
        if (r < 0)
            return r;
        if (finding.breach_ms > now_ms)
            next_ms = time_earlier(next_ms, finding.breach_ms);
    }
    deadline_set(scheduler->alerts, &monitor->check, next_ms);
    return 0;
}
