#pragma once

#include "lookup.h"

/* Removes what is published under a name, with its event. Needs the volume's lock. */
int lookup_remove_published(const Lookup *lookup, const Caller *caller, EventVia via);
