/*
 * Whether a file is finished. The kernel is asked whether it has a writer. Where it will not say,
 * a close or a rename is believed, and without either only time can tell.
 */

#include "tracker.h"

/* A file exists an instant before it has its writer, and has it an instant after the close. */
#define INSTANT_MS 50

/* How long after its close a file that mkstemp() made is expected to be renamed. */
#define SCRATCH_MS 1000

#define LONGEST_PAUSE_MS 60000

/* After this, a file whose close was never heard, and that has not changed, counts as finished. */
#define STALLED_MS (INT64_C(15) * 60000)

int64_t file_age_ms(const OutsideFile *file) {
    return g_get_real_time() / 1000 - file->changed_ns / 1000000;
}

static bool hint_put_off(Hint *hint, int64_t delay_ms) {
    hint->due_ms = monotonic_ms() + delay_ms;
    return false;
}

/* Puts off a file that is probably finished, and so is waited for by whoever waits for a round. */
static bool tracker_doubt(Tracker *tracker, Hint *hint, int64_t delay_ms) {
    hint_put_off(hint, delay_ms);
    tracker->doubts_end_ms = MAX(tracker->doubts_end_ms, hint->due_ms);
    return false;
}

/* Its writer may have gone on, and closed it, between the look and the question. */
static bool file_is_unchanged(Source *source, const OutsideFile *file) {
    OutsideFile again;

    return source->ops->stat(source, file->path, &again, NULL) >= 0 &&
           file_version_equal(&again.version, &file->version);
}

/* How old a file with no writer has to be, if no close was heard. */
static int64_t least_age_ms(const Hint *hint, const OutsideFile *file) {
    if (hint->kind == HINT_UNSURE && file->owner_only)
        return SCRATCH_MS;
    return hint->kind != HINT_MOVED_IN && file->version.size == 0 ? INSTANT_MS : 0;
}

bool tracker_judge(Tracker *tracker, Hint *hint, const OutsideFile *file) {
    Source *source = tracker->source;

    if (hint->since_ms == 0 || !file_version_equal(&hint->version, &file->version))
        hint->since_ms = monotonic_ms();
    hint->version = file->version;
    int64_t still_ms = monotonic_ms() - hint->since_ms;
    int64_t age_ms = MAX(still_ms, file_age_ms(file));
    int64_t pause_ms = CLAMP(still_ms, QUIET_MS, LONGEST_PAUSE_MS);

    if (hint->kind == HINT_WRITTEN && age_ms < QUIET_MS && !tracker->hurried)
        return hint_put_off(hint, QUIET_MS);

    OutsideWriters writers = source->ops->probe(source, file->path);
    if (hint->kind == HINT_FINISHED && writers != WRITERS_SOME)
        return true;
    if (hint->kind == HINT_FINISHED && still_ms < INSTANT_MS)
        return tracker_doubt(tracker, hint, INSTANT_MS);
    if (writers == WRITERS_SOME) {
        hint->kind = HINT_WRITTEN;
        return hint_put_off(hint, pause_ms);
    }
    if (writers == WRITERS_NONE && age_ms < least_age_ms(hint, file))
        return tracker_doubt(tracker, hint, least_age_ms(hint, file) - age_ms);
    if (writers == WRITERS_NONE)
        return file_is_unchanged(source, file) || tracker_doubt(tracker, hint, INSTANT_MS);

    if (hint->kind == HINT_WRITTEN || (hint->kind == HINT_CREATED && file->version.size == 0))
        return still_ms >= STALLED_MS || hint_put_off(hint, pause_ms);
    return hint->kind == HINT_MOVED_IN || age_ms >= QUIET_MS ||
           tracker_doubt(tracker, hint, QUIET_MS - age_ms);
}
