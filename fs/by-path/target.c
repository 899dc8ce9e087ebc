/* Looking at, making and removing what a path names. */

#include <fcntl.h>

#include "../entries.h"
#include "landfall/util/error.h"
#include "walk.h"

static int walk_to(Walk *walk, const Target *target, Access access, GError **error) {
    int r = walk_begin(walk, target, access, error);

    if (r >= 0)
        r = walk_to_end(walk, error);
    return r == -ENOTDIR ? -ENOENT : r;
}

int target_get_status(const Target *target, struct stat *status, GError **error) {
    g_auto(Walk) walk = {0};

    int r = walk_to(&walk, target, ACCESS_READ, error);
    if (r < 0)
        return r;
    if (!walk_found(&walk, S_IFREG) && !walk_found(&walk, S_IFDIR))
        return walk_refuse_missing(&walk, "path", error);
    *status = walk.lookup.status;
    return 0;
}

int target_open(const Target *target, struct stat *status, Handle **handle, GError **error) {
    g_auto(Walk) walk = {0};
    Entry entry;

    int r = walk_to(&walk, target, ACCESS_READ, error);
    if (r < 0)
        return r;
    if (!walk_found(&walk, S_IFREG))
        return walk_refuse_missing(&walk, "file", error);

    r = lookup_open_entry(&walk.lookup, &walk.caller, O_RDONLY, 0, &entry, handle);
    if (r < 0)
        return walk_fail(&walk, r, "open", error);
    node_unref(entry.node);
    *status = entry.status;
    return 0;
}

static int target_list_all(const Target *target, GArray *listing, GError **error) {
    g_auto(Walk) walk = {0};

    int r = walk_to(&walk, target, ACCESS_READ, error);
    if (r < 0)
        return r;
    if (!walk_found(&walk, S_IFDIR))
        return walk_refuse_missing(&walk, "directory", error);

    r = volume_storage(walk.volume, list, walk.lookup.path, listing);
    if (r < 0)
        return walk_fail(&walk, r, "list", error);
    volume_audit(walk.volume, &walk.caller, AUDIT_LIST_FOLDER, walk.lookup.path);
    return 0;
}

int target_list(const Target *target, GArray **ret_listing, GError **error) {
    g_autoptr(GArray) listing = listing_new();

    int r = target_list_all(target, listing, error);
    if (r < 0)
        return r;

    for (guint i = listing->len; i > 0; i--) {
        mode_t type = g_array_index(listing, ListedName, i - 1).type;
        if (!S_ISREG(type) && !S_ISDIR(type))
            g_array_remove_index_fast(listing, i - 1);
    }
    listing_sort(listing);
    *ret_listing = g_steal_pointer(&listing);
    return 0;
}

int target_make_folder(const Target *target, GError **error) {
    g_auto(Walk) walk = {0};

    int r = walk_begin(&walk, target, ACCESS_WRITE, error);
    if (r >= 0)
        r = walk_make_way(&walk, error);
    return r < 0 ? r : walk_make_folder(&walk, error);
}

int target_remove_file(const Target *target, GError **error) {
    g_auto(Walk) walk = {0};

    int r = walk_to(&walk, target, ACCESS_WRITE, error);
    if (r < 0)
        return r;
    if (!walk.lookup.published || walk_found(&walk, S_IFDIR))
        return walk_refuse_missing(&walk, "file", error);

    g_autoptr(Node) node = lookup_node(&walk.lookup);
    r = lookup_remove_published(&walk.lookup, &walk.caller, VIA_API);
    if (r < 0)
        return walk_fail(&walk, r, "delete", error);
    lease_end_begin(&walk.lease, node, walk.lookup.path);
    return 0;
}

int target_remove_folder(const Target *target, GError **error) {
    g_auto(Walk) walk = {0};

    int r = walk_to(&walk, target, ACCESS_WRITE, error);
    if (r < 0)
        return r;
    if (!walk_found(&walk, S_IFDIR))
        return walk_refuse_missing(&walk, "directory", error);
    if (!walk.lookup.folder)
        return error_set(error, EINVAL,
                         "%s is the volume itself; delete that through Unity Catalog's API",
                         walk.volume->prefix);

    g_autoptr(Node) node = lookup_node(&walk.lookup);
    r = lookup_remove_folder(&walk.lookup, &walk.caller);
    if (r == -ENOTEMPTY)
        return error_set(error, r,
                         "the directory %s%s is not empty; delete what it holds first. Symlinks, "
                         "and files that are being written, count but are not listed",
                         walk.volume->prefix, walk.lookup.path);
    if (r < 0)
        return walk_fail(&walk, r, "delete", error);
    lease_end_begin(&walk.lease, node, walk.lookup.path);
    return 0;
}
