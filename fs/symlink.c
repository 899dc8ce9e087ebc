/*
 * A symlink may hold any text, but the kernel follows it with the rights of whoever reads it. One
 * that led out of its volume would let a producer aim a job at other data. So each time a link is
 * read, its way is walked here first, through any further links.
 */

#include <errno.h>
#include <string.h>

#include "node.h"

/* The kernel gives up after as many, so a longer chain leads nowhere. */
#define MAX_LINKS 40

typedef struct {
    Volume *volume;
    GString *at;    /* the path reached so far */
    GString *ahead; /* what is left of the way */
} Walk;

static void walk_clear(Walk *walk) {
    g_string_free(walk->at, TRUE);
    g_string_free(walk->ahead, TRUE);
}

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Walk, walk_clear)

/* The next name of the way, or NULL at its end. */
static char *walk_take_name(Walk *walk) {
    size_t start = strspn(walk->ahead->str, "/");
    size_t length = strcspn(walk->ahead->str + start, "/");
    char *name = length > 0 ? g_strndup(walk->ahead->str + start, length) : NULL;

    g_string_erase(walk->ahead, 0, (gssize)(start + length));
    return name;
}

static void walk_go_up(Walk *walk) {
    const char *slash = strrchr(walk->at->str, '/');

    g_string_truncate(walk->at, slash ? slash - walk->at->str : 0);
}

/* An absolute way stays inside only if it starts with the volume's own place on the mount. */
static bool walk_enter_from_root(Walk *walk) {
    const char *mountpoint = walk->volume->volumes->mountpoint;
    g_auto(GStrv) expected = g_strsplit(walk->volume->full_name, ".", -1);

    if (!mountpoint || !g_str_has_prefix(walk->ahead->str, mountpoint) ||
        walk->ahead->str[strlen(mountpoint)] != '/')
        return false;
    g_string_erase(walk->ahead, 0, (gssize)strlen(mountpoint));
    g_string_truncate(walk->at, 0);

    for (char **part = expected; *part; part++) {
        g_autofree char *name = walk_take_name(walk);
        g_autofree char *folded = name ? securable_name_fold(name) : NULL;

        if (g_strcmp0(folded, *part) != 0)
            return false;
    }
    return true;
}

/* `at` is a link to `target`. */
static bool walk_follow(Walk *walk, const char *target) {
    walk_go_up(walk);
    g_string_prepend(walk->ahead, target);
    return *target != '/' || walk_enter_from_root(walk);
}

static bool symlink_stays_inside(Volume *volume, const char *path, const char *target) {
    g_auto(Walk) walk = {volume, g_string_new(path), g_string_new(NULL)};
    bool inside = walk_follow(&walk, target);

    for (int links = 1; inside && links <= MAX_LINKS;) {
        g_autofree char *name = walk_take_name(&walk);
        g_autofree char *further = NULL;

        if (!name)
            break;
        if (g_str_equal(name, "..")) {
            inside = walk.at->len > 0;
            walk_go_up(&walk);
        } else if (!g_str_equal(name, ".")) {
            g_string_append_printf(walk.at, "%s%s", walk.at->len > 0 ? "/" : "", name);
            if (volume_storage(volume, read_symlink, walk.at->str, &further) >= 0) {
                inside = walk_follow(&walk, further);
                links++;
            }
        }
    }
    return inside;
}

int node_read_symlink(Node *node, const Caller *caller, char **ret_target) {
    Volume *volume = node->volume;
    VOLUME_GUARD(volume);
    g_autofree char *target = NULL;

    int r = volume_admit(volume, caller, ACCESS_READ);
    if (r < 0)
        return r;
    g_autofree char *path = node_path(node);
    r = path ? volume_storage(volume, read_symlink, path, &target) : -ESTALE;
    if (r < 0)
        return r;

    /* The kernel does not say by which of a link's names it came, so all must be safe. */
    for (GSList *item = node->names; item; item = item->next) {
        g_autofree char *start = name_path(item->data);

        if (start && !symlink_stays_inside(volume, start, target)) {
            volumes_log_refusal(volume->volumes,
                                "denied: the symlink %s%s leads out of its volume, to %s",
                                volume->prefix, start, target);
            volumes_audit_denial(volume->volumes, caller, ACCESS_READ, volume->full_name,
                                 "a symlink leads out of the volume");
            return -EACCES;
        }
    }
    *ret_target = g_steal_pointer(&target);
    return 0;
}
