/*
 * Emptying the volumes under a running mount. Each one in use is retired, so its name gets a new
 * root, below which the kernel has nothing cached. To whoever still holds a file or a folder of the
 * old one, it is as if that had been removed.
 */

#include <fcntl.h>

#include "by-path/sessions.h"
#include "landfall/util/cleanup.h"
#include "landfall/util/error.h"
#include "landfall/util/tree.h"
#include "outside/locations.h"
#include "stage.h"

/* After this, nothing that is done to it can reach storage or the journal. */
static void volume_abandon(Volume *volume) {
    VOLUME_GUARD(volume);

    volume->retired = true;
    for (const GList *link = volume->writings.head; link; link = link->next) {
        Node *node = ((Writing *)link->data)->node;

        while (node->names)
            name_remove(node->names->data);
        if (node_is_staged(node))
            stage_drop(node);
    }
    if (!volume->place)
        directory_storage_close(volume->storage);
}

static int empty_folder(const char *path, GError **error) {
    g_autoptr(GDir) folder = g_dir_open(path, 0, NULL);
    auto_fd int fd = open(path, O_PATH | O_DIRECTORY | O_CLOEXEC);
    int r = folder && fd >= 0 ? 0 : error_from_errno();

    for (const char *name; r >= 0 && (name = g_dir_read_name(folder));)
        r = tree_remove(fd, name);
    return r < 0 ? error_set_errno(error, r, "cannot empty %s", path) : 0;
}

static gboolean retire_entry(void *name, void *volume, void *retired) {
    g_ptr_array_add(retired, volume);
    return TRUE;
}

/* The lock keeps the mount out of every volume, so no file can lose its event to the clearing. */
static int volumes_wipe(Volumes *volumes, GError **error) {
    MUTEX_GUARD(&volumes->lock);

    g_hash_table_foreach_steal(volumes->by_name, retire_entry, volumes->retired);
    for (; volumes->abandoned < volumes->retired->len; volumes->abandoned++)
        volume_abandon(volumes->retired->pdata[volumes->abandoned]);

    int r = empty_folder(volumes->folder, error);
    if (r >= 0)
        r = empty_folder(volumes->staging.recovered_path, error);
    return r < 0 ? r : journal_clear(volumes->journal, error);
}

int volumes_reset(Volumes *volumes, GError **error) {
    locations_stop_all(volumes->locations);
    sessions_drop_all(volumes->sessions);
    return volumes_wipe(volumes, error);
}
