#pragma once

/* --python, --spark-*, --workspace-path and --mock. */

#include "arguments.h"
#include "landfall/task-options.h"

/* Checks them, and makes their local paths absolute. Leaves `mountpoint` alone. */
int task_options_read(const Arguments *arguments, TaskOptions *options, GError **error);
void task_options_clear(TaskOptions *options);
