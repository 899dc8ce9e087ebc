/*
 * Looking where hints point, and judging whether a file is finished. A close says so. Without one,
 * as for a link or a file that a listing found, the kernel is asked whether the file has a writer.
 * Where it will not say, only time can tell.
 */

#include <errno.h>

#include "tracker.h"

/* A file exists an instant before its writer has it open. */
#define NEWBORN_MS 50

#define LONGEST_PAUSE_MS 60000

/* After this, a file whose close was never heard, and that has not changed, counts as finished. */
#define STALLED_MS (INT64_C(15) * 60000)

static bool hint_put_off(Hint *hint, int64_t delay_ms) {
    hint->due_ms = monotonic_ms() + delay_ms;
    return false;
}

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

bool tracker_judge(Tracker *tracker, Hint *hint, const OutsideFile *file) {
    Source *source = tracker->source;
    bool empty = file->version.size == 0;

    if (hint->since_ms == 0 || !file_version_equal(&hint->version, &file->version))
        hint->since_ms = monotonic_ms();
    hint->version = file->version;
    int64_t still_ms = monotonic_ms() - hint->since_ms;
    int64_t age_ms = MAX(still_ms, g_get_real_time() / 1000 - file->changed_ns / 1000000);
    int64_t pause_ms = CLAMP(still_ms, QUIET_MS, LONGEST_PAUSE_MS);

    if (hint->kind == HINT_WRITTEN && age_ms < QUIET_MS && !tracker->hurried)
        return hint_put_off(hint, QUIET_MS);

    OutsideWriters writers = source->ops->probe(source, file->path);
    if (writers == WRITERS_SOME) {
        hint->kind = HINT_WRITTEN;
        return hint_put_off(hint, pause_ms);
    }
    if (writers == WRITERS_NONE && !(empty && age_ms < NEWBORN_MS && hint->kind != HINT_MOVED_IN))
        return file_is_unchanged(source, file) || tracker_doubt(tracker, hint, NEWBORN_MS);
    if (writers == WRITERS_NONE)
        return tracker_doubt(tracker, hint, NEWBORN_MS);

    if (hint->kind == HINT_WRITTEN || (hint->kind == HINT_CREATED && empty))
        return still_ms >= STALLED_MS || hint_put_off(hint, pause_ms);
    return hint->kind == HINT_MOVED_IN || age_ms >= QUIET_MS ||
           tracker_doubt(tracker, hint, QUIET_MS - age_ms);
}

static bool only_retimed(const Hint *hint, const FileVersion *known, const FileVersion *now) {
    return hint->retimed && !hint->written && !hint->removed && known->size == now->size &&
           g_str_equal(known->tag, now->tag);
}

static bool hint_is_ripe(Tracker *tracker, Hint *hint, const OutsideFile *file) {
    if (hint->kind == HINT_FINISHED || tracker->source->atomic)
        return true;
    /* Without file events, the listings will tell. */
    return tracker->notifier && tracker_judge(tracker, hint, file);
}

static int hint_examine(Tracker *tracker, Hint *hint, GArray *findings, GError **error) {
    Source *source = tracker->source;
    OutsideFile file = {hint->path};
    OutsideFile known = {0};

    if (tracker_delegates(tracker, hint->path))
        return source->ops->examine(source, hint->path, error);

    int r = source->ops->stat(source, hint->path, &file, error);
    if (r == -ENOENT) {
        g_clear_error(error);
        findings_add(findings, FOUND_GONE, &file)->serial = hint->serial;
        return 0;
    }
    if (r >= 0)
        r = journal_read_known(tracker->volumes->journal, tracker->id, hint->path, &known, error);
    if (r < 0 || (r > 0 && file_version_equal(&known.version, &file.version)))
        return MIN(r, 0);

    bool retimed = r > 0 && only_retimed(hint, &known.version, &file.version);
    if (!retimed && !hint_is_ripe(tracker, hint, &file))
        return 0;

    Finding *finding = findings_add(findings, retimed ? FOUND_BASELINE : FOUND_FINISHED, &file);
    finding->serial = hint->serial;
    finding->replaces = hint->removed;
    finding->provisional = file.owner_only && hint->kind == HINT_FINISHED;
    return 0;
}

static int hint_examine_folder(Tracker *tracker, const Hint *hint, GError **error) {
    g_autofree char *path = g_strndup(hint->path, strlen(hint->path) - 1);

    return tracker_survey(tracker, path, VIA_NOTIFICATION, error);
}

int tracker_examine(Tracker *tracker, GArray *hints, GError **error) {
    g_autoptr(GArray) findings = findings_new();

    /* Until there is a baseline, nothing can be called new. */
    int r = tracker->record.has_baseline ? 0 : -EAGAIN;
    for (guint i = 0; r >= 0 && i < hints->len; i++) {
        Hint *hint = &g_array_index(hints, Hint, i);

        r = hint->kind == HINT_FOLDER ? hint_examine_folder(tracker, hint, error)
                                      : hint_examine(tracker, hint, findings, error);
    }
    if (r >= 0)
        r = tracker_commit(tracker, findings, VIA_NOTIFICATION, error);
    if (r < 0)
        return r;

    for (guint i = 0; i < hints->len; i++) {
        const Hint *hint = &g_array_index(hints, Hint, i);

        if (hint->due_ms > 0)
            hints_put_off(&tracker->hints, hint);
        else
            hints_resolve(&tracker->hints, hint);
    }
    /* A delivery may have been waiting for one of these files. */
    journal_wake_watchers(tracker->volumes->journal);
    return 0;
}
