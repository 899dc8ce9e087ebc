#include "log-readers.h"

#include "landfall/util/cleanup.h"
#include "landfall/util/clock.h"
#include "landfall/util/thread.h"

#define MOST_THREADS 4

struct LogReaders {
    const FilesView *files;
    void (*wake)(void *data);
    void *data;
    atomic_bool cancelled;

    pthread_mutex_t lock; /* guards all below, and no other is taken under it */
    pthread_cond_t has_work;
    pthread_t threads[MOST_THREADS];
    unsigned thread_count;
    unsigned under_way;
    GQueue waiting; /* of LogReading, by the time from which each may begin */
    GQueue finished;
};

LogReaders *log_readers_new(const FilesView *files, void (*wake)(void *data), void *data) {
    LogReaders *readers = g_new(LogReaders, 1);

    *readers = (LogReaders){
        .files = files,
        .wake = wake,
        .data = data,
        .lock = PTHREAD_MUTEX_INITIALIZER,
        .has_work = PTHREAD_COND_INITIALIZER,
    };
    return readers;
}

void log_readers_free(LogReaders *readers) {
    pthread_mutex_lock(&readers->lock);
    readers->cancelled = true;
    pthread_cond_broadcast(&readers->has_work);
    pthread_mutex_unlock(&readers->lock);
    for (unsigned i = 0; i < readers->thread_count; i++)
        pthread_join(readers->threads[i], NULL);

    g_queue_clear_full(&readers->waiting, (GDestroyNotify)log_reading_free);
    g_queue_clear_full(&readers->finished, (GDestroyNotify)log_reading_free);
    g_free(readers);
}

/* NULL once the thread is to end. */
static LogReading *readers_await(LogReaders *readers) {
    MUTEX_GUARD(&readers->lock);

    while (!readers->cancelled) {
        const LogReading *first = g_queue_peek_head(&readers->waiting);

        if (!first) {
            pthread_cond_wait(&readers->has_work, &readers->lock);
        } else if (first->not_before_ms > monotonic_ms()) {
            (void)condition_wait_until(&readers->has_work, &readers->lock, first->not_before_ms);
        } else {
            readers->under_way++;
            return g_queue_pop_head(&readers->waiting);
        }
    }
    return NULL;
}

static void readers_finish(LogReaders *readers, LogReading *reading) {
    MUTEX_GUARD(&readers->lock);

    readers->under_way--;
    g_queue_push_tail(&readers->finished, reading);
}

static void *readers_thread(void *data) {
    LogReaders *readers = data;
    LogReading *reading;

    while ((reading = readers_await(readers))) {
        log_reading_run(reading, readers->files, &readers->cancelled);
        readers_finish(readers, reading);
        readers->wake(readers->data);
    }
    return NULL;
}

int log_readers_start(LogReaders *readers, LogReading *reading, GError **error) {
    MUTEX_GUARD(&readers->lock);
    unsigned count = readers->thread_count;
    GList *before = readers->waiting.tail;

    if (count < MOST_THREADS && count <= readers->under_way + readers->waiting.length) {
        int r = thread_start("tables", readers_thread, readers, &readers->threads[count], error);
        if (r < 0)
            return r;
        readers->thread_count++;
    }

    while (before && ((LogReading *)before->data)->not_before_ms > reading->not_before_ms)
        before = before->prev;
    g_queue_insert_after(&readers->waiting, before, reading);
    pthread_cond_broadcast(&readers->has_work);
    return 0;
}

void log_readers_hurry(LogReaders *readers, LogReading *reading) {
    MUTEX_GUARD(&readers->lock);

    if (!g_queue_remove(&readers->waiting, reading))
        return;
    reading->not_before_ms = 0;
    g_queue_push_head(&readers->waiting, reading);
    pthread_cond_broadcast(&readers->has_work);
}

LogReading *log_readers_collect(LogReaders *readers) {
    MUTEX_GUARD(&readers->lock);

    return g_queue_pop_head(&readers->finished);
}
