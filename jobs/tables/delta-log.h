#pragma once

/*
 * Finds out what has happened to a Delta table since it was last read. The log is the only
 * witness, and events merely say when to look, so no commit counts twice and none is missed.
 *
 * While the last commit that was read is still there, the next ones are found by their numbers.
 * Otherwise the log is listed and read from its end: the table is new, was made again, or has had
 * its log cleaned up.
 */

#include <stdatomic.h>

#include "landfall/files-view.h"
#include "landfall/table-records.h"

typedef struct {
    /* The question. */
    char *table;
    char *log;             /* the folder _delta_log, as events spell it */
    TableHead head;        /* which the reading moves on */
    int64_t heard_version; /* the newest that an event has named, or VERSION_NONE */
    int64_t not_before_ms; /* by monotonic_ms() */

    /* The answer. */
    bool updated;         /* the head has a commit that changes data and is news */
    bool absent;          /* the log has no commit */
    int64_t torn_version; /* of a last commit that is not whole, or VERSION_NONE */
    GError *failure;      /* with this, the rest of the answer means nothing */
} LogReading;

/* It ends early, with a failure, once `cancelled` is set. */
void log_reading_run(LogReading *reading, const FilesView *files, const atomic_bool *cancelled);

void log_reading_free(LogReading *reading);

G_DEFINE_AUTOPTR_CLEANUP_FUNC(LogReading, log_reading_free)
