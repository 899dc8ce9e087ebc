#pragma once

/* A task that --mock names. It writes what it was given to its log, and succeeds with no process.
 */

#include "definition/task.h"

extern const TaskKind mock_task_kind;

bool mock_is_wanted(const TaskSource *source, const Task *task);

/*
 * Refuses a --mock that names no task, and a fault in any job's `landfall.mocks`, used or not.
 * `jobs` maps each job's key to its settings.
 */
int mocks_check(const TaskOptions *options, GTree *jobs, GError **error);
