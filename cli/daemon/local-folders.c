#include "local-folders.h"

#include <string.h>

#include "landfall/util/text.h"
#include "paths.h"

static bool paths_overlap(const char *a, const char *b) {
    return b && (g_str_equal(a, "/") || path_is_within(a, b) || path_is_within(b, a));
}

static int refuse_overlap(const Location *location, const char *folder, const char *what,
                          const char *other, GError **error) {
    return error_set(error, EINVAL,
                     "LOCATION_OVERLAP: the folder %s of the external location %s overlaps %s %s; "
                     "neither may hold the other",
                     folder, location->name, what, other);
}

/* Adds to `folders`, which maps those that have passed to their locations. */
static int check_folder(const DaemonOptions *options, const Location *location, GHashTable *folders,
                        GError **error) {
    g_autofree char *folder = path_resolve_outside(location->folder, options->mountpoint);
    const Location *other = g_hash_table_lookup(folders, folder);

    if (paths_overlap(folder, options->state_dir))
        return refuse_overlap(location, folder, "the state folder", options->state_dir, error);
    if (paths_overlap(folder, options->mountpoint))
        return refuse_overlap(location, folder, "the mount point", options->mountpoint, error);
    if (other)
        return refuse_overlap(location, folder, "that of", other->name, error);
    g_hash_table_insert(folders, g_steal_pointer(&folder), (void *)location);
    return 0;
}

static int check_nesting(GHashTable *folders, GError **error) {
    GHashTableIter iterator;
    const char *folder = NULL;
    const Location *location = NULL;

    g_hash_table_iter_init(&iterator, folders);
    while (g_hash_table_iter_next(&iterator, (void **)&folder, (void **)&location)) {
        g_autofree char *above = g_strdup(folder);

        for (char *end = strrchr(above, '/'); end; end = strrchr(above, '/')) {
            *end = '\0';
            const Location *other = g_hash_table_lookup(folders, above);
            if (other)
                return refuse_overlap(location, folder, "that of", other->name, error);
        }
    }
    return 0;
}

int local_folders_check(const DaemonOptions *options, const Policy *policy, GError **error) {
    g_autoptr(GPtrArray) locations = policy_locations(policy);
    g_autoptr(GHashTable) folders = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    int r = 0;

    for (guint i = 0; r >= 0 && i < locations->len; i++) {
        const Location *location = locations->pdata[i];

        if (location->folder)
            r = check_folder(options, location, folders, error);
    }
    return r < 0 ? r : check_nesting(folders, error);
}
