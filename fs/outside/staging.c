/*
 * A stage is published by a rename, so it has to be on its volume's filesystem. Where the state
 * folder is not, the volume's folder gets a private one for as long as files are being written.
 */

#include <fcntl.h>
#include <inttypes.h>

#include "external.h"
#include "landfall/util/cleanup.h"
#include "landfall/util/error.h"

/* The journal's number that tells this state's stages from those of others that share the folder.
 */
#define STAGING_NUMBER "staging_id"

static int staging_name(Journal *journal, char **name) {
    int64_t id = 0;

    int r = journal_begin(journal, NULL);
    if (r < 0)
        return r;
    r = journal_get_number(journal, STAGING_NUMBER, &id, NULL);
    if (r >= 0 && id == 0) {
        id = g_random_int_range(1, G_MAXINT32);
        r = journal_set_number(journal, STAGING_NUMBER, id, NULL);
    }
    r = journal_end(journal, r, NULL);
    if (r >= 0)
        *name = g_strdup_printf(RESERVED_PREFIX "%08" PRIx64, id);
    return r;
}

/* Nor does a rename cross between two mounts of one filesystem. */
static bool on_one_mount(int a_fd, int b_fd) {
    struct statx a;
    struct statx b;

    return statx(a_fd, "", AT_EMPTY_PATH, STATX_MNT_ID, &a) == 0 &&
           statx(b_fd, "", AT_EMPTY_PATH, STATX_MNT_ID, &b) == 0 &&
           (a.stx_mask & b.stx_mask & STATX_MNT_ID) && a.stx_mnt_id == b.stx_mnt_id &&
           a.stx_dev_major == b.stx_dev_major && a.stx_dev_minor == b.stx_dev_minor;
}

static int staging_folder_open(int folder_fd, const char *name) {
    int fd = openat(folder_fd, name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);

    return fd < 0 ? error_from_errno() : fd;
}

int volume_hold_staging(Volume *volume) {
    struct External *external = volume->external;
    const Staging *own = &volume->volumes->staging;
    g_autofree char *name = NULL;

    if (!external || external->stages++ > 0)
        return 0;

    auto_fd int folder_fd = volume_storage(volume, open, "", O_RDONLY);
    if (folder_fd >= 0 && on_one_mount(folder_fd, own->fd))
        return 0;

    int r = folder_fd < 0 ? folder_fd : staging_name(volume->volumes->journal, &name);
    if (r >= 0 && mkdirat(folder_fd, name, 0700) < 0 && errno != EEXIST)
        r = error_from_errno();
    if (r >= 0)
        r = staging_folder_open(folder_fd, name);
    if (r < 0) {
        external->stages--;
        volumes_log_refusal(volume->volumes, "error: cannot write to %s/%s: %s", external->root,
                            external->below, g_strerror(-r));
        return r;
    }

    external->staging = (Staging){
        .fd = r,
        .recovered_fd = own->recovered_fd,
        .recovered_path = own->recovered_path,
        .epoch = g_get_real_time(),
    };
    external->staging_name = g_steal_pointer(&name);
    external->folder_fd = g_steal_fd(&folder_fd);
    return 0;
}

Staging *volume_staging(Volume *volume) {
    struct External *external = volume->external;

    return external && external->staging.fd >= 0 ? &external->staging : &volume->volumes->staging;
}

void volume_release_staging(Volume *volume) {
    struct External *external = volume->external;

    if (!external || --external->stages > 0 || external->staging.fd < 0)
        return;

    if (unlinkat(external->folder_fd, external->staging_name, AT_REMOVEDIR) < 0 &&
        errno == ENOTEMPTY &&
        staging_sweep(&external->staging, volume->volumes->journal, NULL) >= 0)
        (void)unlinkat(external->folder_fd, external->staging_name, AT_REMOVEDIR);
    fd_clear(&external->staging.fd);
    fd_clear(&external->folder_fd);
    g_clear_pointer(&external->staging_name, g_free);
}

void external_gather_stages(Volume *volume) {
    g_autofree char *name = NULL;

    if (!volume->external || staging_name(volume->volumes->journal, &name) < 0)
        return;

    auto_fd int folder_fd = volume_storage(volume, open, "", O_RDONLY);
    auto_fd int fd = folder_fd < 0 ? folder_fd : staging_folder_open(folder_fd, name);
    if (fd < 0)
        return;
    staging_gather(&volume->volumes->staging, fd);
    (void)unlinkat(folder_fd, name, AT_REMOVEDIR);
}
