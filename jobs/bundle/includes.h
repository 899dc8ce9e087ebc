#pragma once

/* Finds the files that a bundle is made of. */

#include "landfall/util/document.h"

/* By its name alone. */
bool path_is_bundle_root(const char *path);

/* The path of the databricks.yml in `folder`, or NULL. */
char *folder_find_bundle(const char *folder);

/* Whether the name ends in .yml, .yaml or .json. */
bool name_is_document(const char *name);

/*
 * Adds to `paths` what the `include` of `document` matches: pattern by pattern, and sorted within
 * each. It never looks at or below `mountpoint`, which may be NULL.
 */
int includes_list(const Value *document, const char *mountpoint, GPtrArray *paths, GError **error);
