#pragma once

/*
 * Works out a new backfill's slices and files, and writes them down. That reads a whole folder tree
 * and the whole journal, so it needs no lock of the scheduler's and takes the journal's in short
 * turns.
 */

#include "landfall/backfill.h"
#include "slicing.h"
#include "triggers/watch.h"

typedef struct {
    /* The caller fills these in. */
    Backfill backfill;
    Watch *watch;   /* NULL if the job has no files */
    int64_t cursor; /* the last event that the job's trigger has seen */
    int64_t files_per_run;

    Selection *selection;
    GPtrArray *files;  /* of Event, which are the selection's */
    GArray *slices;    /* of Slice; empty if there is no baseline */
    int64_t known_seq; /* the last event that `files` takes into account */
} Plan;

void plan_clear(Plan *plan);

int plan_make(Plan *plan, const SchedulerConfig *config, GError **error);

/* Writes all but the slices, which leaves a draft. It sets the backfill's `id`, even on failure. */
int plan_save_draft(Plan *plan, Journal *journal, GError **error);

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Plan, plan_clear)
