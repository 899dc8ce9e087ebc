#pragma once

/* The code in python/, which the binary carries as a zip archive that an interpreter can run. */

#include <glib.h>

/* Puts the archive in the state folder for every user to read, unless it is there as it should be.
 */
int python_runtime_install(const char *state_dir, char **result, GError **error);

/* The build makes these. */
extern const unsigned char python_runtime_bytes[];
extern const size_t python_runtime_size;
