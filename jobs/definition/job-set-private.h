#pragma once

#include "job.h"
#include "landfall/job-set.h"

struct JobSet {
    GPtrArray *jobs;       /* of Job, sorted by key */
    GHashTable *by_key;    /* the same */
    GPtrArray *warnings;   /* of char *, ending in NULL */
    GPtrArray *securables; /* that bundles declare */
    bool strict;
};

/* Why `run_as` may not read what `watch` watches, with the fix. NULL if it may. */
char *watch_explain_denial(const Watch *watch, const Policy *policy, const char *run_as);
