#include "task-log.h"

#include <glib.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

static void log_append(const TaskLog *log, const char *bytes, size_t size) {
    while (size > 0) {
        ssize_t written = write(log->fd, bytes, size);
        if (written <= 0)
            return;
        bytes += written;
        size -= written;
    }
}

void task_log_write(TaskLog *log, const char *bytes, size_t size) {
    while (size > 0) {
        size_t part;

        if (log->total < TASK_LOG_HEAD_BYTES) {
            part = MIN(size, TASK_LOG_HEAD_BYTES - log->total);
            log_append(log, bytes, part);
        } else {
            size_t at = (log->total - TASK_LOG_HEAD_BYTES) % TASK_LOG_TAIL_BYTES;
            part = MIN(size, TASK_LOG_TAIL_BYTES - at);
            log->tail = log->tail ?: g_malloc(TASK_LOG_TAIL_BYTES);
            memcpy(log->tail + at, bytes, part);
        }
        log->total += part;
        bytes += part;
        size -= part;
    }
}

void task_log_finish(TaskLog *log) {
    g_autofree char *tail = g_steal_pointer(&log->tail);
    if (!tail)
        return;

    uint64_t rest = log->total - TASK_LOG_HEAD_BYTES;
    if (rest <= TASK_LOG_TAIL_BYTES) {
        log_append(log, tail, rest);
        return;
    }

    size_t oldest = rest % TASK_LOG_TAIL_BYTES;
    (void)dprintf(log->fd, "\n[landfall: %" PRIu64 " bytes of output are left out here]\n",
                  rest - TASK_LOG_TAIL_BYTES);
    log_append(log, tail + oldest, TASK_LOG_TAIL_BYTES - oldest);
    log_append(log, tail, oldest);
}
