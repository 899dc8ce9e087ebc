#pragma once

/*
 * Opening an existing file with O_TRUNC must give the opener a new node, while readers keep the old
 * one with its size and its cached pages. But OPEN names a node, and its reply cannot name another.
 * So it takes three steps:
 *
 *   1. OPEN on the old node is answered with ESTALE, and the thread is remembered.
 *   2. The kernel walks the path once more. That thread's LOOKUP makes the stage, and returns it.
 *   3. OPEN comes again, on the stage, and gets the handle that was made for it.
 *
 * The program notices nothing. A thread that dies between the steps leaves an unwritten stage,
 * which is dropped after a while.
 */

#include <stdatomic.h>

#include "handouts.h"
#include "landfall/volume-ops.h"

typedef struct {
    pthread_mutex_t lock;
    GQueue pending;    /* oldest first */
    atomic_uint count; /* of `pending`, so that other requests need not take the lock */
    Handouts handouts; /* held by each of them */
} Overwrites;

#define OVERWRITES_INIT ((Overwrites){.lock = PTHREAD_MUTEX_INITIALIZER, .handouts = HANDOUTS_INIT})

/* Leaves the handles to volumes_free(). */
void overwrites_clear(Overwrites *overwrites);

/* node_open(), with steps 1 and 3. */
int overwrites_open(Overwrites *overwrites, Node *node, const Caller *caller, int flags,
                    Handle **handle);

/* node_lookup(), with step 2. */
int overwrites_lookup(Overwrites *overwrites, Node *folder, const Caller *caller, const char *name,
                      Entry *entry);

/* The caller's second walk has ended another way: in CREATE, or above the volume. */
void overwrites_cancel(Overwrites *overwrites, const Caller *caller);
