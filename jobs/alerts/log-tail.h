#pragma once

#define LOG_TAIL_MOST_BYTES 2000
#define LOG_TAIL_MOST_LINES 20

/* The last lines of a task's log, as printable UTF-8. NULL if it is empty or cannot be read. */
char *log_tail_read(const char *path);
