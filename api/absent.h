#pragma once

#include <glib.h>

/* The error for a request that fits no route: it names what is missing, and what to use instead. */
int absent_endpoint(const char *method, const char *path, GError **error);
