#pragma once

/* The operations of volume-ops.h on a name that is looked up already. All need the volume's lock.
 */

#include "lookup.h"

int lookup_open_entry(const Lookup *lookup, const Caller *caller, int flags, mode_t mode,
                      Entry *entry, Handle **handle);

/* The name must be free. */
int lookup_make_folder(Lookup *lookup, const Caller *caller, mode_t mode, Entry *entry);
int lookup_remove_folder(const Lookup *lookup, const Caller *caller);

/* Removes what is published under a name, with its event. */
int lookup_remove_published(const Lookup *lookup, const Caller *caller, EventVia via);
