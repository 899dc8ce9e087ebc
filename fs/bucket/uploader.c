/*
 * The thread that works off a volume's uploads. It takes them strictly in order, so that no other
 * host sees a marker, a manifest or a commit before the files that were closed before it.
 */

#include "bucket-private.h"
#include "landfall/util/cleanup.h"
#include "landfall/util/crash-point.h"
#include "landfall/util/log.h"
#include "landfall/util/thread.h"
#include "temporary.h"

/* A temporary name is usually gone within this time, and then never needs to be in the bucket. */
#define HOLD_MS 500

#define TIDY_MS 1000
#define FIRST_PAUSE_MS 250
#define LONGEST_PAUSE_MS 30000
#define NEVER INT64_MAX

int upload_finish(Bucket *bucket, const Upload *upload, const Event *event, const char *reason,
                  GError **error) {
    VOLUME_GUARD(bucket->volume);
    g_autoptr(Intent) intent = event ? bucket_event(bucket, event) : NULL;

    if (intent)
        intent->reason = g_strdup(reason);
    int r = journal_finish_upload(bucket->journal, upload, intent, error);
    if (r < 0)
        return r;
    crash_point("upload-finished");
    bucket_release_copy(bucket, upload->inode);
    return 0;
}

/* One that has been tried is seen through, or the bucket could have what this host knows not of. */
static bool upload_is_of_scratch(Bucket *bucket, const Upload *upload) {
    VOLUME_GUARD(bucket->volume);

    return upload->event.type != EVENT_DELETED && !upload->source && !upload->stored &&
           upload->id != bucket->tried_id &&
           (upload->event.provisional || volume_temporary_at(bucket->volume, upload->event.path));
}

static int64_t upload_hold_ms(Bucket *bucket, const Upload *upload) {
    MUTEX_GUARD(&bucket->lock);
    int64_t age_ms = g_get_real_time() / 1000 - upload->queued_ms;

    return bucket->awaited > 0 || age_ms < 0 ? 0 : HOLD_MS - age_ms;
}

static bool uploads_are_one_rename(const Upload *deletion, const Upload *next) {
    return deletion->event.via == VIA_RENAME && next->event.via == VIA_RENAME &&
           next->event.type != EVENT_DELETED && next->inode == deletion->inode;
}

/*
 * A rename's events are the deletion and then the new name, but the bucket gets the new name first.
 * 1 if it would not take that.
 */
static int upload_copy_away(Bucket *bucket, const Upload *deletion, GError **error) {
    g_auto(KnownObject) known = {0};
    g_auto(Upload) next = {0};

    int r = journal_next_upload(bucket->journal, bucket->id, deletion->id, &next, error);
    if (r < 0 || next.stored || !uploads_are_one_rename(deletion, &next))
        return r;
    r = journal_find_object(bucket->journal, bucket->id, deletion->event.path, &known, error);
    if (r < 0 || known.id == 0)
        return r;
    r = upload_transfer(bucket, &next, error);
    return r < 0 ? r : !next.stored;
}

static int upload_carry_out(Bucket *bucket, Upload *upload, GError **error) {
    int r = 0;

    bucket->tried_id = upload->id;
    if (!upload->stored && upload->event.type == EVENT_DELETED)
        r = upload_copy_away(bucket, upload, error);

    /* The rename has failed, so the file stays under its old name. */
    if (r > 0) {
        bucket_doubt(bucket, upload->event.path);
        return upload_finish(bucket, upload, NULL, NULL, error);
    }
    if (r >= 0 && !upload->stored)
        r = upload_transfer(bucket, upload, error);
    if (r < 0 || !upload->stored)
        return r;
    crash_point("upload-stored");
    return upload_finish(bucket, upload, &upload->event, NULL, error);
}

static int bucket_tidy(Bucket *bucket, GError **error) {
    int r = bucket_resolve_doubts(bucket, error);

    VOLUME_GUARD(bucket->volume);
    bucket_release_lingering(bucket);
    bucket->tidied_ms = monotonic_ms();
    return r;
}

/* `rest_ms` is for how long there is nothing to do. */
static int uploader_step(Bucket *bucket, int64_t *rest_ms, GError **error) {
    g_auto(Upload) upload = {0};

    int r = journal_next_upload(bucket->journal, bucket->id, 0, &upload, error);
    if (r < 0)
        return r;
    if (upload.id == 0) {
        *rest_ms = NEVER;
        return bucket_tidy(bucket, error);
    }

    if (upload_is_of_scratch(bucket, &upload)) {
        if (upload.superseded)
            return upload_finish(bucket, &upload, NULL, NULL, error);
        *rest_ms = upload_hold_ms(bucket, &upload);
        if (*rest_ms > 0)
            return 0;
    }
    r = upload_carry_out(bucket, &upload, error);

    /* The queue may never be empty. What fails here is tried again, and must not hold it up. */
    if (r >= 0 && monotonic_ms() - bucket->tidied_ms >= TIDY_MS)
        (void)bucket_tidy(bucket, NULL);
    return r;
}

static void uploader_report(Bucket *bucket, const GError *error) {
    const char *problem = error ? error->message : NULL;

    if (problem && g_strcmp0(problem, bucket->problem) != 0)
        log_warning("cannot upload to %s: %s. Closed files stay on this machine, and are retried",
                    bucket->url, problem);
    else if (!problem && bucket->problem)
        log_info("uploads to %s work again", bucket->url);
    g_free(bucket->problem);
    bucket->problem = g_strdup(problem);
    pthread_cond_broadcast(&bucket->changed);
}

/* More work does not cut a pause after a failure short, but somebody's waiting for it does. */
static void uploader_back_off(Bucket *bucket, int64_t pause_ms) {
    int64_t start_ms = monotonic_ms();

    while (!bucket->stopped &&
           condition_wait_until(&bucket->changed, &bucket->lock,
                                start_ms + (bucket->awaited > 0 ? FIRST_PAUSE_MS : pause_ms)))
        continue;
}

static void uploader_rest(Bucket *bucket, int64_t rest_ms) {
    int64_t until_ms = rest_ms == NEVER ? NEVER : monotonic_ms() + rest_ms;

    bucket->idle = rest_ms == NEVER;
    pthread_cond_broadcast(&bucket->changed);
    while (!bucket->woken && !bucket->stopped && monotonic_ms() < until_ms)
        if (bucket->idle)
            pthread_cond_wait(&bucket->changed, &bucket->lock);
        else
            (void)condition_wait_until(&bucket->changed, &bucket->lock, until_ms);
}

/* False once the bucket is stopped. */
static bool uploader_pause(Bucket *bucket, const GError *error, int64_t pause_ms) {
    MUTEX_GUARD(&bucket->lock);

    if (bucket->stopped)
        return false;
    uploader_report(bucket, error);
    if (error)
        uploader_back_off(bucket, pause_ms);
    else if (pause_ms > 0)
        uploader_rest(bucket, pause_ms);
    bucket->woken = bucket->idle = false;
    return !bucket->stopped;
}

static void *uploader_run(void *data) {
    Bucket *bucket = data;
    int64_t back_off_ms = 0;

    for (;;) {
        g_autoptr(GError) error = NULL;
        int64_t rest_ms = 0;

        int r = uploader_step(bucket, &rest_ms, &error);
        back_off_ms = r < 0 ? CLAMP(2 * back_off_ms, FIRST_PAUSE_MS, LONGEST_PAUSE_MS) : 0;
        if (!uploader_pause(bucket, error, r < 0 ? back_off_ms : rest_ms))
            return NULL;
    }
}

int uploader_start(Bucket *bucket, GError **error) {
    VOLUME_GUARD(bucket->volume);
    g_auto(Upload) first = {0};

    if (bucket->swept)
        return 0;
    (void)journal_next_upload(bucket->journal, bucket->id, 0, &first, NULL);
    bucket->tried_id = first.id;
    bucket->swept = true;
    bucket_mark_unsettled(bucket);
    bucket_sweep_copies(bucket);

    MUTEX_GUARD(&bucket->lock);
    int r = bucket->stopped
                ? 0
                : thread_start("upload", uploader_run, bucket, &bucket->uploader, error);
    bucket->started = r >= 0 && !bucket->stopped;
    return r;
}

bool uploader_await(Bucket *bucket, UploadsAwaited which, int64_t deadline_ms) {
    MUTEX_GUARD(&bucket->lock);
    bool in_time = true;

    /* A rest of its own is for a temporary name, which is not to be held back now. */
    bucket->awaited++;
    bucket->woken |= !bucket->idle;
    pthread_cond_broadcast(&bucket->changed);
    while (bucket->started && !bucket->stopped && (bucket->woken || !bucket->idle) &&
           !(which == UPLOADS_WORKING && bucket->problem) &&
           (in_time = monotonic_ms() < deadline_ms))
        (void)condition_wait_until(&bucket->changed, &bucket->lock, deadline_ms);
    bucket->awaited--;
    return in_time;
}

char *uploader_problem(Bucket *bucket) {
    MUTEX_GUARD(&bucket->lock);

    return g_strdup(bucket->problem);
}
