#include "process-tree.h"

#include <poll.h>
#include <signal.h>
#include <string.h>
#include <sys/pidfd.h>

#include "landfall/util/cleanup.h"
#include "landfall/util/clock.h"
#include "landfall/util/process.h"

#define SWEEP_PATIENCE_MS 5000

typedef struct {
    pid_t pid;
    ProcessStatus status;
} Sighting;

/* An array of Sighting: every process but this one. */
static GArray *processes_list(void) {
    GArray *processes = g_array_new(FALSE, FALSE, sizeof(Sighting));
    g_autoptr(GArray) all = process_list();

    for (guint i = 0; i < all->len; i++) {
        Sighting seen = {.pid = g_array_index(all, pid_t, i)};
        if (seen.pid != getpid() && process_read_status(seen.pid, &seen.status) >= 0)
            g_array_append_val(processes, seen);
    }
    return processes;
}

/* A descriptor for the process that was seen, or -1 if its id has since been given to another. */
static int sighting_open(const Sighting *seen) {
    auto_fd int fd = pidfd_open(seen->pid, 0);
    ProcessStatus now;

    if (fd < 0 || process_read_status(seen->pid, &now) < 0 ||
        now.start_ticks != seen->status.start_ticks)
        return -1;
    return g_steal_fd(&fd);
}

void process_signal_descendants(int signal_number) {
    g_autoptr(GArray) processes = processes_list();
    g_autoptr(GHashTable) family = g_hash_table_new(NULL, NULL);
    guint known = 0;

    /* Parents mostly come before their children, so this seldom takes more than two rounds. */
    g_hash_table_add(family, GINT_TO_POINTER(getpid()));
    while (known != g_hash_table_size(family)) {
        known = g_hash_table_size(family);
        for (guint i = 0; i < processes->len; i++) {
            const Sighting *seen = &g_array_index(processes, Sighting, i);
            if (!g_hash_table_contains(family, GINT_TO_POINTER(seen->status.parent)) ||
                !g_hash_table_add(family, GINT_TO_POINTER(seen->pid)))
                continue;

            auto_fd int fd = sighting_open(seen);
            if (fd >= 0)
                (void)pidfd_send_signal(fd, signal_number, NULL, 0);
        }
    }
}

static bool process_is_marked(pid_t pid, const char *const *marks) {
    g_autofree char *path = g_strdup_printf("/proc/%d/environ", pid);
    g_autofree char *entries = NULL;
    gsize size;

    if (!g_file_get_contents(path, &entries, &size, NULL))
        return false;

    for (; *marks; marks++) {
        const char *entry = entries;
        while (entry < entries + size && !g_str_equal(entry, *marks))
            entry += strlen(entry) + 1;
        if (entry >= entries + size)
            return false;
    }
    return true;
}

void process_kill_marked(const char *const *marks) {
    int64_t deadline_ms = monotonic_ms() + SWEEP_PATIENCE_MS;
    bool found = true;

    while (found && monotonic_ms() < deadline_ms) {
        g_autoptr(GArray) processes = processes_list();

        found = false;
        for (guint i = 0; i < processes->len; i++) {
            const Sighting *seen = &g_array_index(processes, Sighting, i);
            auto_fd int fd = process_is_marked(seen->pid, marks) ? sighting_open(seen) : -1;
            if (fd < 0 || pidfd_send_signal(fd, SIGKILL, NULL, 0) < 0)
                continue;

            int64_t left_ms = deadline_ms - monotonic_ms();
            (void)poll(&(struct pollfd){fd, POLLIN}, 1, MAX(left_ms, 0));
            found = true;
        }
    }
}
