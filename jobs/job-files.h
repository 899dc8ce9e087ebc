#pragma once

/* Finds the jobs in files and folders, and merges the settings that have the same key. */

#include "settings.h"

/* An empty tree of settings: from each job's key to its Value, sorted by key. */
GTree *job_settings_new(void);

/* Merges a file, or each job file of a folder in the order of their names, over `settings`. */
int job_files_add(Reading *reading, const char *path, GTree *settings, GError **error);

/* The same for a file that has been parsed. It takes `root` apart. */
int job_files_add_document(Reading *reading, const char *path, Value *root, GTree *settings,
                           GError **error);
