#pragma once

/* The daemon: the one place where the parts are wired together. A process runs at most one. */

#include "options.h"

typedef struct Daemon Daemon;

/*
 * Reads the policy and the jobs, and from here on takes SIGHUP, SIGINT and SIGTERM for itself. It
 * opens no descriptor and starts no thread yet. `options` must outlive the result.
 */
int daemon_new(const DaemonOptions *options, Daemon **daemon, GError **error);

/* Returns once the mount and the control socket answer. */
int daemon_start(Daemon *daemon, GError **error);

/* NULL if it does not listen on TCP. */
const char *daemon_api_url(const Daemon *daemon);

/* Returns once a signal or a request has asked the daemon to stop, or its mount is gone. */
void daemon_serve(Daemon *daemon);

/* Stops whatever has been started. */
void daemon_free(Daemon *daemon);

G_DEFINE_AUTOPTR_CLEANUP_FUNC(Daemon, daemon_free)
