#include "verifier.h"

#include "landfall/util/cleanup.h"
#include "landfall/util/clock.h"
#include "landfall/util/thread.h"

/* After this long, a batch of large files makes way for the other deliveries. */
#define TURN_MS 200

struct Verifier {
    Inspector inspector;
    void (*wake)(void *data);
    void *data;
    pthread_t thread;

    pthread_mutex_t lock; /* guards all below, and no other is taken under it */
    pthread_cond_t has_work;
    GQueue waiting; /* of Inspection; the first stays here while it is under way */
    GQueue finished;
    int64_t turn_end_ms; /* by monotonic_ms() */
};

/* NULL once it is to end. */
static Inspection *verifier_await(Verifier *verifier) {
    MUTEX_GUARD(&verifier->lock);

    while (!verifier->inspector.cancelled && g_queue_is_empty(&verifier->waiting))
        pthread_cond_wait(&verifier->has_work, &verifier->lock);
    return verifier->inspector.cancelled ? NULL : g_queue_peek_head(&verifier->waiting);
}

static void verifier_finish_first(Verifier *verifier) {
    MUTEX_GUARD(&verifier->lock);

    g_queue_push_tail(&verifier->finished, g_queue_pop_head(&verifier->waiting));
    if (monotonic_ms() >= verifier->turn_end_ms)
        g_queue_clear_full(&verifier->waiting, (GDestroyNotify)inspection_free);
}

static void *verifier_thread(void *data) {
    Verifier *verifier = data;
    Inspection *inspection;

    while ((inspection = verifier_await(verifier))) {
        inspection_run(inspection, &verifier->inspector);
        verifier_finish_first(verifier);
        verifier->wake(verifier->data);
    }
    return NULL;
}

int verifier_new(const FilesView *files, Journal *journal, void (*wake)(void *data), void *data,
                 Verifier **result, GError **error) {
    g_autofree Verifier *verifier = g_new(Verifier, 1);

    *verifier = (Verifier){
        .inspector = {files, journal},
        .wake = wake,
        .data = data,
        .lock = PTHREAD_MUTEX_INITIALIZER,
        .has_work = PTHREAD_COND_INITIALIZER,
    };

    int r = thread_start("verifier", verifier_thread, verifier, &verifier->thread, error);
    if (r >= 0)
        *result = g_steal_pointer(&verifier);
    return r;
}

void verifier_free(Verifier *verifier) {
    if (!verifier)
        return;

    pthread_mutex_lock(&verifier->lock);
    verifier->inspector.cancelled = true;
    pthread_cond_signal(&verifier->has_work);
    pthread_mutex_unlock(&verifier->lock);
    pthread_join(verifier->thread, NULL);

    g_queue_clear_full(&verifier->waiting, (GDestroyNotify)inspection_free);
    g_queue_clear_full(&verifier->finished, (GDestroyNotify)inspection_free);
    g_free(verifier);
}

static void queue_move(GQueue *from, GQueue *to) {
    while (!g_queue_is_empty(from))
        g_queue_push_tail_link(to, g_queue_pop_head_link(from));
}

void verifier_start(Verifier *verifier, GQueue *batch) {
    MUTEX_GUARD(&verifier->lock);

    queue_move(batch, &verifier->waiting);
    verifier->turn_end_ms = monotonic_ms() + TURN_MS;
    pthread_cond_signal(&verifier->has_work);
}

bool verifier_collect(Verifier *verifier, GQueue *finished) {
    MUTEX_GUARD(&verifier->lock);

    queue_move(&verifier->finished, finished);
    return g_queue_is_empty(&verifier->waiting);
}
