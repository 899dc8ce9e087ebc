#pragma once

#include "landfall/util/document.h"
#include "trigger.h"

/*
 * Reads the two timers of a `file_arrival` or a `table_update`, and what the job's `landfall`
 * block, which may be NULL, says about them.
 */
int trigger_read_timers(const Value *kind, const Value *options, TriggerRules *rules,
                        GError **error);
