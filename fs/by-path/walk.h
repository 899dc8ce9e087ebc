#pragma once

/*
 * The way from a Target to its last name:
 *
 *     g_auto(Walk) walk = {0};
 *     r = walk_begin(&walk, target, ACCESS_READ, error);
 *     if (r >= 0)
 *         r = walk_to_end(&walk, error);
 *
 * It holds the volume's lock from its beginning to the end of its scope.
 */

#include "../lease.h"
#include "../lookup.h"
#include "landfall/volume-files.h"

typedef struct {
    Caller caller; /* with THREAD_NONE, so that it sees no stage */
    const VolumePath *path;
    Access access;
    Volume *volume;
    GStrv names;

    Node *folder;  /* a reference to the last folder reached */
    Lookup lookup; /* of the last name reached, which for the volume itself has no folder */

    LeaseEnd lease; /* finished once the lock is let go */
} Walk;

/* Asks the policy. */
int walk_begin(Walk *walk, const Target *target, Access access, GError **error);
void walk_clear(Walk *walk);

/* The last name need not exist. A missing folder above it is -ENOENT, and a file -ENOTDIR. */
int walk_to_end(Walk *walk, GError **error);

/* The same, making the missing folders. A file in the way is -EEXIST. */
int walk_make_way(Walk *walk, GError **error);

/* Makes sure that the last name reached is a folder. */
int walk_make_folder(Walk *walk, GError **error);

static inline bool walk_found(const Walk *walk, mode_t type) {
    return walk->lookup.published && (walk->lookup.status.st_mode & S_IFMT) == type;
}

/* The error for a path whose last name reached is not a `noun`, as "file". */
int walk_refuse_missing(const Walk *walk, const char *noun, GError **error);

/* The error for one where a folder is needed, and something else is there. */
int walk_refuse_obstacle(const Walk *walk, GError **error);

/* Words a bare errno. `verb` completes "cannot …". */
int walk_fail(const Walk *walk, int failure, const char *verb, GError **error);

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Walk, walk_clear)
