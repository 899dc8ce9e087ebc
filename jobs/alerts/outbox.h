#pragma once

/*
 * Sends the journal's alerts, on a thread of its own that holds no lock while it waits. Each
 * destination is a line with one request under way at a time, so its alerts arrive in order and it
 * holds up no other. An alert leaves the line only after its answer: it is sent at least once.
 * Thread-safe.
 */

#include "landfall/scheduler.h"

#define OUTBOX_MOST_UNSENT 10000 /* for each destination */

typedef struct Outbox Outbox;

/* Uses the journal, the authority and the clock of `config`. */
int outbox_new(const SchedulerConfig *config, Outbox **result, GError **error);

/* Gives the alerts that are due a moment to leave. The rest go after the next start. */
void outbox_free(Outbox *outbox);

/* Call it inside the transaction of the change that `payload` reports. */
int outbox_add(Outbox *outbox, const char *destination, const char *run_as, const char *payload,
               GError **error);

/* Call it after a manual clock has moved. */
void outbox_wake(Outbox *outbox);

/* Tries the alerts that have failed again at once, as the outbox does when it starts. */
void outbox_hasten(Outbox *outbox);

/* Returns once no alert is due or under way, or with -ETIMEDOUT after `timeout_ms` of real time. */
int outbox_flush(Outbox *outbox, int64_t timeout_ms, GError **error);

/* While this is set, a flush that would wait is -ECANCELED. */
void outbox_set_impatient(Outbox *outbox, bool impatient);

G_DEFINE_AUTOPTR_CLEANUP_FUNC(Outbox, outbox_free)
