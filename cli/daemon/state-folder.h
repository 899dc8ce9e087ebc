#pragma once

/*
 * The state folder. Other users may pass through it, to the control socket and their own runs, but
 * may not list it. One daemon at a time holds its lock.
 */

#include <glib.h>

#define STATE_LOG_NAME "daemon.log"

/* Makes the folder if need be, and locks it for as long as `*lock_fd` is open. */
int state_folder_claim(const char *state_dir, int *lock_fd, GError **error);

/* A new state folder among the temporary files, by its resolved path. */
int state_folder_make_temporary(char **state_dir, GError **error);

/* Removes such a folder, or logs why not. Fails, and keeps it, if a bucket lacks its files. */
int state_folder_remove(const char *state_dir, GError **error);
