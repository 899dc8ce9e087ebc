#pragma once

/* Trying something in a child process, which may change or harm itself as it pleases. */

#include <glib.h>

typedef int Trial(GError **error);

/*
 * If the trial fails, so does this, with the trial's message. What a library or a helper program
 * wrote to standard error meanwhile goes into that message. For a process with one thread.
 */
int trial_run(Trial *trial, GError **error);
