/*
 * An object is fetched in chunks, one request each. A chunk that starts where another ends carries
 * on its run, and the longer a run, the larger its chunks and the further ahead they are fetched.
 * So a look at a footer costs one small request, and a long read keeps several large ones going.
 */

#include "readers.h"

#include <assert.h>
#include <errno.h>
#include <string.h>

#include "landfall/util/cleanup.h"
#include "landfall/util/thread.h"

#define FETCHERS 8
#define SMALLEST_CHUNK (INT64_C(1) << 20)
#define LARGEST_CHUNK (INT64_C(8) << 20)
#define FURTHEST_AHEAD (INT64_C(32) << 20)
#define MEMORY_BYTES (INT64_C(128) << 20)

/* A chunk that has been left alone for this long makes room for others. */
#define FORSAKEN_MS 2000

#define NO_DEADLINE INT64_MAX

typedef enum {
    CHUNK_QUEUED,
    CHUNK_FETCHING,
    CHUNK_FULL,
} ChunkState;

typedef struct {
    GList link; /* in Readers.queued or Readers.full, as its state says */
    Readers *readers;
    Remote *remote; /* NULL once it is dropped, for its fetcher to free */
    ChunkState state;
    int64_t run_start;
    int64_t start;
    int64_t filled_to;
    int64_t end;
    char *bytes;
    bool read_to_end;
    int64_t used_ms;
} Chunk;

typedef struct {
    char *buffer;
    int64_t start;
    int64_t position;
    int64_t end;
    int failure;
    ReadDone done;
    void *data;
} Read;

struct Remote {
    GList link;
    Readers *readers;
    S3Object object;
    GPtrArray *chunks; /* no two overlap */
    GQueue waiting;    /* Read */
};

struct Readers {
    S3Client *client;
    ReadFailure on_failure;
    void *data;

    pthread_mutex_t lock; /* guards all below, with every Remote and Chunk */
    pthread_cond_t work;
    pthread_t fetchers[FETCHERS];
    unsigned started;
    unsigned idle;
    bool stopped;
    GQueue remotes;
    GQueue queued;
    GQueue full; /* oldest first */
    int64_t bytes;
};

static void *fetcher_run(void *data);

static void chunk_free(Chunk *chunk) {
    chunk->readers->bytes -= chunk->end - chunk->start;
    g_free(chunk->bytes);
    g_free(chunk);
}

static void chunk_drop(Chunk *chunk) {
    Readers *readers = chunk->readers;

    assert(chunk->remote);
    g_ptr_array_remove_fast(chunk->remote->chunks, chunk);
    chunk->remote = NULL;
    if (chunk->state == CHUNK_FETCHING)
        return;
    g_queue_unlink(chunk->state == CHUNK_QUEUED ? &readers->queued : &readers->full, &chunk->link);
    chunk_free(chunk);
}

/* Unless it is `needed` now, only at the cost of chunks that are unlikely to be read again. */
static bool readers_make_room(Readers *readers, int64_t size, bool needed) {
    int64_t now_ms = monotonic_ms();

    for (GList *link = readers->full.head, *next; link && readers->bytes + size > MEMORY_BYTES;
         link = next) {
        Chunk *chunk = link->data;

        next = link->next;
        if (needed || chunk->read_to_end || now_ms - chunk->used_ms > FORSAKEN_MS)
            chunk_drop(chunk);
    }
    return readers->bytes + size <= MEMORY_BYTES;
}

static Chunk *remote_chunk_at(const Remote *remote, int64_t position) {
    for (guint i = 0; i < remote->chunks->len; i++) {
        Chunk *chunk = remote->chunks->pdata[i];

        if (chunk->start <= position && position < chunk->end)
            return chunk;
    }
    return NULL;
}

/* NULL if it is not `needed` now, and memory is short. */
static Chunk *remote_add_chunk(Remote *remote, int64_t start, bool needed) {
    Readers *readers = remote->readers;
    const Chunk *before = remote_chunk_at(remote, start - 1);
    int64_t run_start = before ? before->run_start : start;
    int64_t size =
        needed ? SMALLEST_CHUNK : CLAMP(start - run_start, SMALLEST_CHUNK, LARGEST_CHUNK);
    int64_t end = MIN(start + size, remote->object.size);

    if (!readers_make_room(readers, end - start, false) && !needed)
        return NULL;
    (void)readers_make_room(readers, end - start, true);
    for (guint i = 0; i < remote->chunks->len; i++) {
        const Chunk *other = remote->chunks->pdata[i];

        if (other->start > start)
            end = MIN(end, other->start);
    }

    Chunk *chunk = g_new(Chunk, 1);
    *chunk = (Chunk){{chunk}, readers, remote, CHUNK_QUEUED, run_start, start, start, end};
    g_ptr_array_add(remote->chunks, chunk);
    g_queue_push_nth_link(&readers->queued, needed ? 0 : -1, &chunk->link);
    readers->bytes += end - start;

    if (readers->queued.length > readers->idle && readers->started < FETCHERS &&
        thread_start("fetch", fetcher_run, readers, &readers->fetchers[readers->started], NULL) >=
            0)
        readers->started++;
    pthread_cond_signal(&readers->work);
    return chunk;
}

/* A reader has come to the chunk from `start` to `end`. */
static void remote_follow_run(Remote *remote, int64_t run_start, int64_t start, int64_t end) {
    int64_t horizon = MIN(end + MIN(8 * (start - run_start), FURTHEST_AHEAD), remote->object.size);

    /* The one just before stays, since the kernel's reads can overtake each other. */
    for (guint i = remote->chunks->len; i > 0; i--) {
        Chunk *chunk = remote->chunks->pdata[i - 1];

        if (chunk->run_start == run_start && chunk->end < start && chunk->read_to_end)
            chunk_drop(chunk);
    }
    for (const Chunk *next; end < horizon && !remote->readers->stopped; end = next->end)
        if (!(next = remote_chunk_at(remote, end) ?: remote_add_chunk(remote, end, false)))
            break;
}

/* Copies what has come, and asks for what is missing. True once the read can be answered. */
static bool read_advance(Read *read, Remote *remote) {
    while (read->position < read->end && read->failure == 0) {
        Chunk *chunk = remote_chunk_at(remote, read->position);

        if (!chunk && !remote->readers->stopped)
            chunk =
                remote_add_chunk(remote, read->position - read->position % SMALLEST_CHUNK, true);
        if (!chunk || remote->readers->started == 0) {
            read->failure = -EIO;
            break;
        }

        int64_t size = MIN(chunk->filled_to, read->end) - read->position;
        if (size <= 0)
            return false;
        memcpy(read->buffer + (read->position - read->start),
               chunk->bytes + (read->position - chunk->start), size);
        read->position += size;
        chunk->read_to_end |= read->position == chunk->end;
        chunk->used_ms = monotonic_ms();
        remote_follow_run(remote, chunk->run_start, chunk->start, chunk->end);
    }
    return true;
}

static void remote_serve(Remote *remote, GQueue *answers) {
    for (GList *link = remote->waiting.head, *next; link; link = next) {
        next = link->next;
        if (read_advance(link->data, remote)) {
            g_queue_unlink(&remote->waiting, link);
            g_queue_push_tail_link(answers, link);
        }
    }
}

static void answers_send(GQueue *answers) {
    for (Read *read; (read = g_queue_pop_head(answers)); g_free(read))
        read->done(read->data, read->failure ?: read->position - read->start);
}

/* Reads that are to be answered at the end of the scope. Declare it before the lock's guard. */
#define ANSWERS(name) __attribute__((cleanup(answers_send))) GQueue name = G_QUEUE_INIT

static int chunk_fill(const char *bytes, size_t size, void *data) {
    Chunk *chunk = data;

    /* Only this thread changes `filled_to`, and nobody reads beyond it. */
    memcpy(chunk->bytes + (chunk->filled_to - chunk->start), bytes, size);

    ANSWERS(answers);
    MUTEX_GUARD(&chunk->readers->lock);
    if (!chunk->remote)
        return -ECANCELED;
    chunk->filled_to += size;
    remote_serve(chunk->remote, &answers);
    return 0;
}

static void object_assign(S3Object *object, const S3Object *value) {
    s3_object_clear(object);
    *object = (S3Object){g_strdup(value->key), g_strdup(value->etag), value->size};
}

static bool objects_are_one(const S3Object *a, const S3Object *b) {
    return g_str_equal(a->key, b->key) && g_str_equal(a->etag, b->etag);
}

/* NULL once the readers are stopped, and nothing is left to fail. */
static Chunk *readers_next_chunk(Readers *readers, S3Object *object) {
    MUTEX_GUARD(&readers->lock);

    readers->idle++;
    while (!readers->queued.head && !readers->stopped)
        pthread_cond_wait(&readers->work, &readers->lock);
    readers->idle--;
    if (!readers->queued.head)
        return NULL;

    Chunk *chunk = g_queue_pop_head_link(&readers->queued)->data;
    chunk->state = CHUNK_FETCHING;
    chunk->bytes = g_malloc(chunk->end - chunk->start);
    object_assign(object, &chunk->remote->object);
    return chunk;
}

static void chunk_conclude(Chunk *chunk, const S3Object *object, int result) {
    ANSWERS(answers);
    MUTEX_GUARD(&chunk->readers->lock);
    Remote *remote = chunk->remote;

    if (remote && result >= 0) {
        chunk->state = CHUNK_FULL;
        chunk->used_ms = monotonic_ms();
        g_queue_push_tail_link(&chunk->readers->full, &chunk->link);
        return;
    }
    if (remote) {
        /* If they have been redirected meanwhile, its reads only have to ask again. */
        for (GList *link = remote->waiting.head; link; link = link->next) {
            Read *read = link->data;

            if (remote_chunk_at(remote, read->position) == chunk &&
                objects_are_one(object, &remote->object))
                read->failure = result == -ENOENT || result == -ESTALE ? -ESTALE : -EIO;
        }
        chunk_drop(chunk);
        remote_serve(remote, &answers);
    }
    chunk_free(chunk);
}

static void *fetcher_run(void *data) {
    Readers *readers = data;
    g_auto(S3Object) object = {0};

    for (Chunk *chunk; (chunk = readers_next_chunk(readers, &object));) {
        g_autoptr(GError) error = NULL;

        int r = s3_read(readers->client, &object, chunk->start, chunk->end - chunk->start,
                        chunk_fill, chunk, &error);
        if (r < 0 && r != -ECANCELED)
            readers->on_failure(readers->data, object.key, error);
        chunk_conclude(chunk, &object, r);
    }
    return NULL;
}

Readers *readers_new(S3Client *client, ReadFailure on_failure, void *data) {
    Readers *readers = g_new(Readers, 1);

    *readers =
        (Readers){client, on_failure, data, PTHREAD_MUTEX_INITIALIZER, PTHREAD_COND_INITIALIZER};
    return readers;
}

/* The number of threads that are left for the caller to join. */
static unsigned readers_tell_stop(Readers *readers) {
    MUTEX_GUARD(&readers->lock);
    unsigned running = readers->stopped ? 0 : readers->started;

    readers->stopped = true;
    pthread_cond_broadcast(&readers->work);
    return running;
}

void readers_stop(Readers *readers) {
    for (unsigned i = readers_tell_stop(readers); i > 0; i--)
        pthread_join(readers->fetchers[i - 1], NULL);
}

void readers_free(Readers *readers) {
    g_free(readers);
}

void readers_redirect(Readers *readers, const S3Object *from, const S3Object *to) {
    MUTEX_GUARD(&readers->lock);

    for (GList *link = readers->remotes.head; link; link = link->next) {
        Remote *remote = link->data;

        if (objects_are_one(&remote->object, from))
            object_assign(&remote->object, to);
    }
}

Remote *remote_open(Readers *readers, const S3Object *object) {
    MUTEX_GUARD(&readers->lock);
    Remote *remote = g_new(Remote, 1);

    *remote = (Remote){{remote}, readers, .chunks = g_ptr_array_new()};
    object_assign(&remote->object, object);
    g_queue_push_tail_link(&readers->remotes, &remote->link);
    return remote;
}

void remote_close(Remote *remote) {
    MUTEX_GUARD(&remote->readers->lock);

    while (remote->chunks->len > 0)
        chunk_drop(remote->chunks->pdata[0]);
    g_queue_unlink(&remote->readers->remotes, &remote->link);
    g_ptr_array_unref(remote->chunks);
    s3_object_clear(&remote->object);
    g_free(remote);
}

void remote_read_later(Remote *remote, void *buffer, size_t size, off_t offset, ReadDone done,
                       void *data) {
    ANSWERS(answers);
    MUTEX_GUARD(&remote->readers->lock);
    Read *read = g_new(Read, 1);

    *read =
        (Read){buffer,       offset,      offset, MIN(offset + (int64_t)size, remote->object.size),
               .done = done, .data = data};
    g_queue_push_tail(read_advance(read, remote) ? &answers : &remote->waiting, read);
}

typedef struct {
    pthread_mutex_t lock;
    pthread_cond_t changed;
    bool answered;
    ssize_t result;
} Waiter;

static void waiter_answer(void *data, ssize_t result) {
    Waiter *waiter = data;
    MUTEX_GUARD(&waiter->lock);

    waiter->result = result;
    waiter->answered = true;
    pthread_cond_signal(&waiter->changed);
}

static bool waiter_wait(Waiter *waiter, int64_t deadline_ms) {
    MUTEX_GUARD(&waiter->lock);

    while (!waiter->answered)
        if (deadline_ms == NO_DEADLINE)
            pthread_cond_wait(&waiter->changed, &waiter->lock);
        else if (!condition_wait_until(&waiter->changed, &waiter->lock, deadline_ms))
            break;
    return waiter->answered;
}

/* False if its answer is on its way already. */
static bool remote_withdraw_read(Remote *remote) {
    MUTEX_GUARD(&remote->readers->lock);
    g_autofree Read *read = g_queue_pop_head(&remote->waiting);

    return read;
}

static ssize_t remote_read_until(Remote *remote, void *buffer, size_t size, off_t offset,
                                 int64_t deadline_ms) {
    Waiter waiter = {PTHREAD_MUTEX_INITIALIZER, PTHREAD_COND_INITIALIZER};

    remote_read_later(remote, buffer, size, offset, waiter_answer, &waiter);
    if (!waiter_wait(&waiter, deadline_ms) && remote_withdraw_read(remote))
        return -EAGAIN;
    (void)waiter_wait(&waiter, NO_DEADLINE);
    return waiter.result;
}

ssize_t remote_read(Remote *remote, void *buffer, size_t size, off_t offset) {
    return remote_read_until(remote, buffer, size, offset, NO_DEADLINE);
}

ssize_t remote_read_within(Remote *remote, void *buffer, size_t size, off_t offset,
                           int64_t patience_ms) {
    return remote_read_until(remote, buffer, size, offset, monotonic_ms() + patience_ms);
}
