#pragma once

/*
 * Waking a processor that has gone idle can take longer than serving a request, above all in a
 * virtual machine. A program that has just had an answer usually asks again at once, so it pays to
 * stay awake for a moment. Where it does not pay, as when that program is waiting for this very
 * processor, it is tried ever more seldom.
 */

#include <stdbool.h>

typedef struct {
    unsigned moment_us;
    unsigned skips_left;
    unsigned skips_after_miss;
} Linger;

/* Whether `fd` became readable within the moment, if this is a time to try. Never sleeps. */
bool linger_for(Linger *linger, int fd);
