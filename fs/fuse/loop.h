#pragma once

/*
 * The threads that serve the mount. libfuse's own loop will not do, because of RELEASE.
 *
 * close() does not wait for its RELEASE, but the kernel has queued it by then, and the queue is
 * first in, first out. So only a race between our own threads could let a later lookup overtake it.
 * Here, reading a request and, if it is a RELEASE, queuing the close with its volume are one step
 * under one lock. Any later request finds the close queued, and finishes it before its own work.
 */

#include "request.h"

/* Returns once the kernel and the session have agreed on their terms. */
int loop_start(Mount *mount, Loop **loop, GError **error);

/* Returns once every request that the kernel had queued before the call has been read. */
void loop_drain(Loop *loop);

void loop_free(Loop *loop);

G_DEFINE_AUTOPTR_CLEANUP_FUNC(Loop, loop_free)
