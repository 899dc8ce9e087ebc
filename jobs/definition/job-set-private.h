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

/* What job_set_check() asks of each job, for one that has a run-as. */
int job_check_policy(const Job *job, const Policy *policy, bool strict, GError **error);

/* Why `run_as` may not read what `watch` watches, with the fix. NULL if it may. */
char *watch_explain_denial(const Watch *watch, const Policy *policy, const char *run_as);
