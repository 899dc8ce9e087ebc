#pragma once

/* What mount and serve share: a daemon on a lasting state, in the foreground or detached. */

#include "options.h"

extern const Option launch_option_list[];

/* Sets the state folder of `options`. Returns once the daemon has stopped, or is detached. */
int launch_daemon(const Arguments *arguments, DaemonOptions *options, GError **error);
