#pragma once

/*
 * Removes `name` in the folder `parent_fd`, with all that is below it. Follows no symlink and
 * enters no mount. Removes what it can, and returns the first failure; a missing `name` is none.
 */
int tree_remove(int parent_fd, const char *name);
