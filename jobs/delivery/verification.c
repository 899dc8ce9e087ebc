/* The scheduler's side of verifying: what the verifier reads next, and recording what it found. */

#include "deliveries.h"
#include "landfall/util/crash-point.h"
#include "verifier.h"

#define PARTS_PER_BATCH 256

/* How long a question waits, so that a small delivery is not answered with "verifying". */
#define AWAIT_MS 2000

struct Verification {
    Verifier *verifier;
    GQueue finished; /* of Inspection: collected, and not yet in the journal */
    guint next_job;  /* jobs take turns, and so do the deliveries of each */
};

static int part_insert(Journal *journal, Delivery *delivery, Part *part, GError **error) {
    part->delivery_id = delivery->id;
    delivery->parts[PART_UNCHECKED]++;
    return journal_save_part(journal, part, error);
}

static int record_manifest(Journal *journal, Delivery *delivery, const Inspection *inspection,
                           GError **error) {
    const Manifest *manifest = inspection->manifest;
    int r = 0;

    delivery->unread = false;
    delivery->fault = g_strdup(inspection->fault);
    delivery->totals = manifest->totals;
    for (GTreeNode *node = delivery->fault ? NULL : g_tree_node_first(manifest->parts);
         r >= 0 && node; node = g_tree_node_next(node))
        r = part_insert(journal, delivery, g_tree_node_value(node), error);
    return r;
}

static int record_part(Journal *journal, Delivery *delivery, const Part *found, GError **error) {
    g_autoptr(Part) part = NULL;

    /* If it has changed since it was opened, it stays to be checked. */
    int r = journal_read_part(journal, delivery->id, found->path, &part, error);
    if (r < 0 || !part || part->seq > found->seq)
        return r;

    delivery->parts[part->status]--;
    delivery->parts[found->status]++;
    return journal_save_part(journal, found, error);
}

/* All of `finished` are of this delivery, since the verifier has one batch at a time. */
static int record_batch(Scheduler *scheduler, Delivery *delivery, const GQueue *finished,
                        GError **error) {
    JobState *state = g_hash_table_lookup(scheduler->by_id, &delivery->job_id);
    Journal *journal = scheduler->config.journal;

    int r = change_begin(scheduler, error);
    if (r < 0)
        return r;
    for (const GList *item = finished->head; r >= 0 && item; item = item->next) {
        const Inspection *inspection = item->data;

        /* That is the job's trouble and not the delivery's, which waits for a grant. */
        if (inspection->denied)
            job_state_check_access(scheduler, state);
        if (inspection->denied && state->denial)
            continue;
        r = inspection->manifest ? record_manifest(journal, delivery, inspection, error)
                                 : record_part(journal, delivery, inspection->part, error);
    }
    if (r >= 0)
        r = delivery_save(scheduler, state, state->watch, delivery, error);
    crash_point("checks-written");
    r = change_end(scheduler, r, error);
    if (r < 0)
        return r;

    crash_point("checks-committed");
    job_state_announce(scheduler, state);
    return 0;
}

int verification_collect(Scheduler *scheduler, GError **error) {
    Verification *verification = scheduler->verification;
    g_autoptr(Delivery) delivery = NULL;

    if (verification)
        verifier_collect(verification->verifier, &verification->finished);
    if (!verification || g_queue_is_empty(&verification->finished))
        return 0;

    /* The events first: if a manifest was rewritten before it was read, its delivery is gone. */
    const Inspection *first = g_queue_peek_head(&verification->finished);
    int r = intake_catch_up(scheduler, error);
    if (r >= 0)
        r = journal_read_delivery(scheduler->config.journal, first->delivery_id, &delivery, error);
    if (r >= 0 && delivery)
        r = record_batch(scheduler, delivery, &verification->finished, error);
    if (r < 0)
        return r;

    g_queue_clear_full(&verification->finished, (GDestroyNotify)inspection_free);
    scheduler->progress++;
    return 0;
}

static Inspection *batch_add(GQueue *batch, const JobState *state, const Delivery *delivery) {
    Inspection *inspection = g_new0(Inspection, 1);

    inspection->delivery_id = delivery->id;
    inspection->principal = state->run_as;
    g_queue_push_tail(batch, inspection);
    return inspection;
}

static int batch_fill(GQueue *batch, Scheduler *scheduler, const JobState *state,
                      const Delivery *delivery, GError **error) {
    const DeliveryRules *rules = state->watch->delivery;
    g_autoptr(GPtrArray) parts = NULL;

    if (delivery->unread) {
        Inspection *inspection = batch_add(batch, state, delivery);

        inspection->is_bag = delivery->kind == DELIVERY_BAG;
        inspection->manifest =
            manifest_new(delivery->path, state->watch->folder, scheduler->config.mountpoint);
        return 0;
    }

    int r = journal_read_parts(scheduler->config.journal, delivery->id, PART_UNCHECKED,
                               PARTS_PER_BATCH, &parts, error);
    for (guint i = 0; r >= 0 && i < parts->len; i++) {
        Inspection *inspection = batch_add(batch, state, delivery);

        inspection->part = g_steal_pointer(&parts->pdata[i]);
        inspection->header_lines = rules->header_lines;
        inspection->count_records =
            rules->count_records &&
            (inspection->part->records != NOT_GIVEN || delivery->totals.records != NOT_GIVEN);
    }
    return r;
}

/* A job that takes no deliveries never has the thread. */
static int verification_prepare(Scheduler *scheduler, GError **error) {
    Verifier *verifier = NULL;

    if (scheduler->verification)
        return 0;

    int r = verifier_new(&scheduler->config.files, scheduler->config.journal, scheduler_wake,
                         scheduler, &verifier, error);
    if (r >= 0)
        scheduler->verification = g_memdup2(&(Verification){verifier}, sizeof(Verification));
    return r;
}

static int verification_serve(Scheduler *scheduler, JobState *state, GError **error) {
    Journal *journal = scheduler->config.journal;
    g_autoptr(Delivery) delivery = NULL;
    GQueue batch = G_QUEUE_INIT;

    int r = verification_prepare(scheduler, error);
    if (r >= 0)
        r = journal_read_unverified_delivery(journal, state->record.id, state->verified_id,
                                             &delivery, error);
    if (r >= 0 && !delivery)
        r = journal_read_unverified_delivery(journal, state->record.id, 0, &delivery, error);
    if (r < 0 || !delivery)
        return r;

    state->verified_id = delivery->id;
    r = batch_fill(&batch, scheduler, state, delivery, error);
    verifier_start(scheduler->verification->verifier, &batch);
    return r;
}

bool verification_is_busy(const Scheduler *scheduler) {
    Verification *verification = scheduler->verification;

    return verification &&
           !(g_queue_is_empty(&verification->finished) && verifier_is_idle(verification->verifier));
}

int verification_dispatch(Scheduler *scheduler, GError **error) {
    guint first = scheduler->verification ? scheduler->verification->next_job : 0;

    if (scheduler->stopping || verification_is_busy(scheduler))
        return 0;

    for (guint i = first; i < first + scheduler->jobs->len; i++) {
        JobState *state = scheduler->jobs->pdata[i % scheduler->jobs->len];
        if (!state->record.deliveries.unverified || !state->job || state->denial)
            continue;

        int r = verification_serve(scheduler, state, error);
        if (r >= 0)
            scheduler->verification->next_job = (i + 1) % scheduler->jobs->len;
        return r;
    }
    return 0;
}

void verification_await(Scheduler *scheduler) {
    int64_t deadline_ms = monotonic_ms() + AWAIT_MS;

    /* What is known is worth telling even while the journal cannot be written. */
    while (scheduler_pass(scheduler, NULL) >= 0 && verification_is_busy(scheduler) &&
           condition_wait_until(&scheduler->changed, &scheduler->lock, deadline_ms))
        continue;
}

void verification_stop(Scheduler *scheduler) {
    g_autofree Verification *verification = g_steal_pointer(&scheduler->verification);

    if (!verification)
        return;
    verifier_free(verification->verifier);
    g_queue_clear_full(&verification->finished, (GDestroyNotify)inspection_free);
}
