#pragma once

/*
 * A daemon in a child process. It has a session of its own, so that a terminal's signals do not
 * reach it, and of the caller's descriptors it keeps at most standard error.
 */

#include "options.h"

typedef enum {
    /* Outlives the caller, and logs to a file in the state folder once it is ready. */
    BACKGROUND_DETACHED,
    /* Logs to the caller's standard error, and stops if the caller dies. */
    BACKGROUND_TIED,
    /* The same, and if the caller dies it also removes the state folder. */
    BACKGROUND_THROW_AWAY,
} BackgroundKind;

typedef struct {
    pid_t pid;
    char api_url[512]; /* empty if it does not listen */
} Background;

/*
 * Returns once the daemon is ready. Call it while the process has one thread. If the daemon fails
 * and says why itself, on standard error, the result is negative and `error` is not set.
 */
int background_start(const DaemonOptions *options, BackgroundKind kind, Background *started,
                     GError **error);
