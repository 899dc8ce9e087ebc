#pragma once

/* What the files of this folder share. Each function expects the scheduler's lock to be held. */

#include "landfall/backfill.h"
#include "scheduler-private.h"

/* drive.c */
/* Why no slice can start until a person does something, or NULL. */
const char *backfill_held_reason(const Scheduler *scheduler, const Backfill *backfill);
/* The values that a slice which starts at `start_ms` gives to its run. */
int backfill_fill_parameters(const json_t *parameters, int64_t start_ms, json_t **given,
                             GError **error);

/* report.c */
int backfill_describe(Scheduler *scheduler, int64_t backfill_id, json_t **result, GError **error);
json_t *slices_to_json(const GArray *slices);

static inline int64_t slice_counts_active(const SliceCounts *counts) {
    return counts->slices[SLICE_WAITING] + counts->slices[SLICE_RUNNING];
}

static inline int64_t slice_counts_given_up(const SliceCounts *counts) {
    return counts->slices[SLICE_FAILED] + counts->slices[SLICE_CANCELED];
}
