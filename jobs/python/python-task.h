#pragma once

/* The kinds of task that a local Python interpreter runs. */

#include "definition/task.h"

extern const TaskKind notebook_task_kind;
extern const TaskKind script_task_kind;
extern const TaskKind wheel_task_kind;
