#pragma once

/*
 * Looks through a script or a notebook for what only Databricks can run. Both functions return the
 * first such thing, as in "load.py:7 uses Auto Loader (cloudFiles)", or NULL. They pass what they
 * cannot read: the task's own interpreter says better what is wrong with it.
 */

#include <stdbool.h>
#include <stddef.h>

char *source_scan(const char *path, const char *bytes, size_t size, bool notebook);
char *source_scan_file(const char *path, bool notebook);
