#include "log-tail.h"

#include <fcntl.h>

#include "landfall/util/cleanup.h"
#include "landfall/util/text.h"

char *log_tail_read(const char *path) {
    auto_fd int fd = open(path, O_RDONLY | O_CLOEXEC);
    off_t from = MAX(lseek(fd, 0, SEEK_END) - LOG_TAIL_MOST_BYTES, 0);
    char bytes[LOG_TAIL_MOST_BYTES + 1];

    ssize_t size = pread(fd, bytes, LOG_TAIL_MOST_BYTES, from);
    if (size <= 0)
        return NULL;
    for (ssize_t i = 0; i < size; i++)
        if (bytes[i] == '\0' || bytes[i] == '\t')
            bytes[i] = ' ';
    bytes[size] = '\0';

    g_auto(GStrv) lines = g_strsplit(g_strchomp(bytes), "\n", 0);
    guint count = g_strv_length(lines);
    /* A line that has lost its start is left out, unless it is all there is. */
    guint first = MAX(count, LOG_TAIL_MOST_LINES + (from > 0 && count > 1)) - LOG_TAIL_MOST_LINES;
    GString *tail = g_string_new(NULL);

    for (guint i = first; i < count; i++) {
        g_autofree char *line = text_escape(g_strchomp(lines[i]));
        g_string_append_printf(tail, "%s%s", i > first ? "\n" : "", line);
    }
    return g_string_free(tail, count == 0);
}
