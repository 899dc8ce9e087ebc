#include "overwrite.h"

#include <errno.h>
#include <fcntl.h>

#include "landfall/util/cleanup.h"

#define EXPIRY_MS 10000

typedef struct {
    Handouts *handouts;
    pid_t thread;
    uid_t uid;
    const Node *old; /* only compared */
    int flags;
    int64_t expiry_ms;

    bool walked;       /* step 2 has begun */
    char *missed_name; /* that the walk did not find */
    Handle *handle;    /* what step 2 came to: this, or */
    int failure;
} Overwrite;

static void overwrite_forget(gpointer overwrite) {
    handouts_release(((Overwrite *)overwrite)->handouts);
    g_free(((Overwrite *)overwrite)->missed_name);
    g_free(overwrite);
}

static void overwrite_free(Overwrite *overwrite) {
    if (!overwrite)
        return;
    if (overwrite->handle)
        handle_close(overwrite->handle);
    overwrite_forget(overwrite);
}

G_DEFINE_AUTOPTR_CLEANUP_FUNC(Overwrite, overwrite_free)

void overwrites_clear(Overwrites *overwrites) {
    g_queue_clear_full(&overwrites->pending, overwrite_forget);
    handouts_clear(&overwrites->handouts);
}

static void overwrites_put(Overwrites *overwrites, Overwrite *overwrite) {
    MUTEX_GUARD(&overwrites->lock);

    overwrite->expiry_ms = monotonic_ms() + EXPIRY_MS;
    g_queue_push_tail(&overwrites->pending, overwrite);
    overwrites->count++;
}

/* Callers outside our pid namespace all have thread 0, and only the node tells them apart. */
static bool overwrite_is_for(const Overwrite *overwrite, const Caller *caller, const Node *node) {
    if (overwrite->thread != caller->thread || overwrite->uid != caller->uid)
        return false;
    return caller->thread != 0 ||
           node == (overwrite->handle ? handle_node(overwrite->handle) : overwrite->old);
}

/* Takes the caller's, or with no caller one that has expired. */
static Overwrite *overwrites_remove(Overwrites *overwrites, const Caller *caller,
                                    const Node *node) {
    MUTEX_GUARD(&overwrites->lock);

    for (GList *link = overwrites->pending.head; link; link = link->next) {
        Overwrite *overwrite = link->data;

        if (caller ? overwrite_is_for(overwrite, caller, node)
                   : overwrite->expiry_ms <= monotonic_ms()) {
            g_queue_delete_link(&overwrites->pending, link);
            overwrites->count--;
            return overwrite;
        }
    }
    return NULL;
}

static Overwrite *overwrites_take(Overwrites *overwrites, const Caller *caller, const Node *node) {
    if (overwrites->count == 0)
        return NULL;
    for (Overwrite *expired; (expired = overwrites_remove(overwrites, NULL, NULL));)
        overwrite_free(expired);
    return overwrites_remove(overwrites, caller, node);
}

void overwrites_cancel(Overwrites *overwrites, const Caller *caller) {
    overwrite_free(overwrites_take(overwrites, caller, NULL));
}

/* With no walk in between, the path was /proc/PID/fd/N or a bind mount: there is only the node. */
static int node_truncate_in_place(Node *node, const Caller *caller, int flags, Handle **result) {
    Handle *handle = NULL;

    int r = node_open(node, caller, (flags & ~(O_TRUNC | O_ACCMODE)) | O_RDWR, &handle);
    if (r < 0)
        return r;
    r = handle_truncate(handle, caller->thread, 0);
    if (r < 0) {
        handle_close(handle);
        return r;
    }
    *result = handle;
    return 0;
}

int overwrites_open(Overwrites *overwrites, Node *node, const Caller *caller, int flags,
                    Handle **handle) {
    g_autoptr(Overwrite) earlier = overwrites_take(overwrites, caller, node);

    if (earlier && (flags & O_TRUNC)) {
        if (earlier->failure < 0)
            return earlier->failure;
        if (earlier->handle && handle_node(earlier->handle) == node) {
            *handle = g_steal_pointer(&earlier->handle);
            return 0;
        }
        if (!earlier->walked && earlier->old == node && caller->thread != 0)
            return node_truncate_in_place(node, caller, flags, handle);
    }

    int r = node_open(node, caller, flags, handle);
    if (r != OPEN_NEEDS_NAME)
        return r;

    Overwrite *overwrite = g_new(Overwrite, 1);
    *overwrite = (Overwrite){&overwrites->handouts, caller->thread, caller->uid, node,
                             flags & ~(O_CREAT | O_EXCL)};
    handouts_hold(overwrite->handouts, caller->thread);
    overwrites_put(overwrites, overwrite);
    return -ESTALE;
}

/* A failure waits for the OPEN: from a LOOKUP, it would only make the kernel look again. */
static void overwrite_stage(Overwrite *overwrite, Node *folder, const Caller *caller,
                            const char *name, Entry *entry) {
    Entry staged;

    int r = node_open_at(folder, caller, name, overwrite->flags, 0, &staged, &overwrite->handle);
    if (r < 0) {
        overwrite->failure = r;
        return;
    }
    node_forget(entry->node, 1);
    *entry = staged;
}

int overwrites_lookup(Overwrites *overwrites, Node *folder, const Caller *caller, const char *name,
                      Entry *entry) {
    int r = node_lookup(folder, caller, name, entry);

    g_autoptr(Overwrite) overwrite =
        overwrites_take(overwrites, caller, r < 0 ? NULL : entry->node);
    if (!overwrite || (overwrite->missed_name && !g_str_equal(overwrite->missed_name, name)))
        return r;

    /* The kernel asks twice for a name that it had cached, and the file may be back by then. */
    if (r < 0 && !overwrite->missed_name)
        overwrite->missed_name = g_strdup(name);

    /* Everything before the end of a path is a folder or a symlink. */
    if (r < 0 || S_ISREG(entry->status.st_mode))
        overwrite->walked = true;
    if (r >= 0 && S_ISREG(entry->status.st_mode) && !overwrite->handle) {
        overwrite->failure = 0;
        overwrite_stage(overwrite, folder, caller, name, entry);
    }

    /* If the file was removed just now, the kernel should hear that, and make it anew. */
    if (overwrite->failure == -ENOENT && r >= 0) {
        node_forget(entry->node, 1);
        r = -ENOENT;
    }
    overwrites_put(overwrites, g_steal_pointer(&overwrite));
    return r;
}
