#pragma once

#include <glib.h>
#include <pthread.h>

/* Starts a named thread that takes no signals: those are for whoever started it. */
int thread_start(const char *name, void *(*function)(void *data), void *data, pthread_t *thread,
                 GError **error);
