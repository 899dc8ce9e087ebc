#pragma once

/* The code in python/, which the binary carries as a zip archive that an interpreter can run. */

#include <glib.h>
#include <stdbool.h>

/*
 * Puts the archive in the state folder for every user to read, unless it is there as it should be.
 * With `as_script`, the result is a .py file that runs it, as spark-submit takes no other.
 */
int python_runtime_install(const char *state_dir, bool as_script, char **result, GError **error);
