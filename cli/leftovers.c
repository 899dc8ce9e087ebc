/*
 * Only children are signalled, since their ids cannot pass to another process before they are
 * reaped. Their own children become ours as they die, and have their turn in the next round.
 */

#include "leftovers.h"

#include <signal.h>
#include <sys/wait.h>

#include "landfall/util/clock.h"
#include "landfall/util/log.h"
#include "landfall/util/process.h"

/* A shell does not wait for `>(tee log)`, which needs a moment after the command to finish. */
#define LINGER_MS 1000
#define GRACE_MS (LINGER_MS + 2000)
#define GIVE_UP_MS 10000
#define ROUND_NS 50000000

static GArray *list_children(pid_t spared) {
    GArray *children = g_array_new(FALSE, FALSE, sizeof(pid_t));
    g_autoptr(GArray) all = process_list();

    for (guint i = 0; i < all->len; i++) {
        pid_t pid = g_array_index(all, pid_t, i);
        siginfo_t state;

        /* This fails for any process that is not a child, and costs less than reading /proc. */
        if (pid != spared && waitid(P_PID, pid, &state, WEXITED | WNOHANG | WNOWAIT) == 0)
            g_array_append_val(children, pid);
    }
    return children;
}

static void await_any_death(void) {
    sigset_t child_signal;

    sigemptyset(&child_signal);
    sigaddset(&child_signal, SIGCHLD);
    (void)sigtimedwait(&child_signal, NULL, &(struct timespec){.tv_nsec = ROUND_NS});
}

void leftovers_end(pid_t spared) {
    g_autoptr(GHashTable) asked = g_hash_table_new(NULL, NULL);
    int64_t start_ms = monotonic_ms();

    for (;;) {
        g_autoptr(GArray) children = list_children(spared);
        int64_t waited_ms = monotonic_ms() - start_ms;
        bool reaped = false;

        for (unsigned i = 0; i < children->len; i++) {
            pid_t child = g_array_index(children, pid_t, i);

            if (waitpid(child, NULL, WNOHANG) == child)
                reaped = true;
            else if (waited_ms > GIVE_UP_MS)
                log_warning("process %d cannot be ended, and is left running", child);
            else if (waited_ms > GRACE_MS)
                (void)kill(child, SIGKILL);
            else if (waited_ms > LINGER_MS && g_hash_table_add(asked, GINT_TO_POINTER(child)) &&
                     kill(child, SIGTERM) == 0)
                (void)kill(child, SIGCONT);
        }
        if (children->len == 0 || waited_ms > GIVE_UP_MS)
            return;
        if (!reaped)
            await_any_death();
    }
}
