#pragma once

/*
 * A listing can hand the kernel names to cache, which spares `ls -l` a LOOKUP for each. The
 * lister's own thread enters them, some time after the reply. If an overwrite had begun in between,
 * it would put the old version back in place of the stage, to stay for a second, even past the
 * publication. The kernel's lock on the folder keeps out every other change that is made through
 * the mount.
 *
 * So no names are handed out while an overwrite is between its steps, and an overwrite begins by
 * waiting for those that are on their way. Thread-safe.
 */

#include <glib.h>
#include <pthread.h>
#include <stdint.h>

typedef struct {
    pthread_mutex_t lock;
    GQueue on_their_way;
    uint64_t last_id;
    unsigned holds;
} Handouts;

#define HANDOUTS_INIT ((Handouts){.lock = PTHREAD_MUTEX_INITIALIZER})

void handouts_clear(Handouts *handouts);

/* Asks to hand names to `thread`. Returns an id for the next two, or 0 for no, which they ignore.
 */
uint64_t handouts_begin(Handouts *handouts, pid_t thread);
void handouts_note_sent(Handouts *handouts, uint64_t id);

/* The kernel has come back for more, or has closed the folder. */
void handouts_end(Handouts *handouts, uint64_t id);

/* Once this returns to an overwriting `thread`, none is on its way until handouts_release(). */
void handouts_hold(Handouts *handouts, pid_t thread);
void handouts_release(Handouts *handouts);
