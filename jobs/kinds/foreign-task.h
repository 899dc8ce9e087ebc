#pragma once

/* A task that only Databricks can run. Its job loads with a warning, and it fails with the same. */

#include "definition/task.h"

/* For every kind of task that Landfall does not know. */
extern const TaskKind foreign_task_kind;

/* Makes this the kind of a task that has no data yet. `reason` can follow "cannot run here: ". */
void foreign_task_adopt(const TaskSource *source, Task *task, const char *reason);
