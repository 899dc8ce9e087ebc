#pragma once

/* The checks on external locations that depend on this machine's folders. */

#include "options.h"

/*
 * Fails if the folder of a location, with symlinks resolved, overlaps the state folder, the mount
 * point or the folder of another.
 */
int local_folders_check(const DaemonOptions *options, const Policy *policy, GError **error);

/* Replaces `whole` with a snapshot that sets aside each stored location that would fail so. */
void local_folders_screen(const DaemonOptions *options, const Policy *declared, Policy **whole);
