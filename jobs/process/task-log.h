#pragma once

/*
 * Writes a task's output to its log: the head as it comes, and at the end the tail. The file only
 * grows, so it can be followed. A failed write loses output and never holds up the task.
 */

#include <stddef.h>
#include <stdint.h>

#define TASK_LOG_HEAD_BYTES (8 << 20)
#define TASK_LOG_TAIL_BYTES (2 << 20)

typedef struct {
    int fd;
    uint64_t total; /* of the output so far */
    char *tail;     /* a ring, made when the head is full */
} TaskLog;

void task_log_write(TaskLog *log, const char *bytes, size_t size);

/* Writes the tail and frees it. Leaves the descriptor open. */
void task_log_finish(TaskLog *log);
