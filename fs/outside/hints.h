#pragma once

/*
 * The paths of one location that deserve a look, each with the sum of what has been heard of it.
 * A hint stays here while it is looked at, so that whoever has looked can tell whether anything
 * has happened since. Thread-safe; its lock is the innermost.
 */

#include <glib.h>
#include <pthread.h>

#include "landfall/file-version.h"

typedef enum {
    HINT_UNSURE,   /* something may have happened */
    HINT_CREATED,  /* by a writer who will close it, or as a link */
    HINT_WRITTEN,  /* and not yet closed */
    HINT_FINISHED, /* closed, or stored whole */
    HINT_MOVED_IN,
    HINT_REMOVED,
    HINT_RETIMED, /* its times, mode or owner were set */
    HINT_FOLDER,  /* anything may have happened below it; its path ends in a slash */
} HintKind;

typedef struct {
    char *path;
    uint64_t serial; /* of the latest news; never 0 */
    HintKind kind;   /* the latest */
    bool removed, written, retimed;

    int64_t due_ms;      /* by monotonic_ms(), or 0 unless it has been put off */
    int64_t since_ms;    /* when it was first put off with this version */
    FileVersion version; /* that it had then */
    GSequenceIter *turn;
} Hint;

typedef struct {
    pthread_mutex_t lock;
    GHashTable *by_path;
    GSequence *turns; /* by due_ms, and then by serial */
    uint64_t serial;
} Hints;

void hints_init(Hints *hints);
void hints_clear(Hints *hints);

void hints_add(Hints *hints, const char *path, HintKind kind);
void hints_drop_all(Hints *hints);

/* Whether there are so many that a listing would serve better than any more. */
bool hints_are_full(Hints *hints);

/* Whether the latest news of `path` has this serial, or with 0, whether there is none. */
bool hints_agree(Hints *hints, const char *path, uint64_t serial);

bool hints_say_open(Hints *hints, const char *path);

/* Brings back those that were put off until `due_ms` or sooner. Returns the latest serial. */
uint64_t hints_recall(Hints *hints, int64_t due_ms);

/* Copies of the first hints that are not put off, up to `serial`. A folder's comes alone. */
GArray *hints_peek(Hints *hints, uint64_t serial, unsigned limit);

/* Both do nothing if there has been news since the copy was made. */
void hints_resolve(Hints *hints, const Hint *copy);
void hints_put_off(Hints *hints, const Hint *copy);

/* Starts a hint that is put off, unless the path has one. */
void hints_add_for_later(Hints *hints, const Hint *hint);

/* When the first is due, by monotonic_ms(); INT64_MAX if there is none. */
int64_t hints_due_ms(Hints *hints);

/* Adds to an array of OutsideFile those at or below `path` that may be about to arrive. */
void hints_list_unfinished(Hints *hints, const char *path, GArray *files);
