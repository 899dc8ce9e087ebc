/* A mount that serves nothing and is gone at once, for finding out what the system allows. */

#include <fuse_lowlevel.h>

#include "landfall/mount.h"
#include "landfall/util/error.h"
#include "mountpoint.h"

int mount_try(const char *folder, bool admit_others, GError **error) {
    const struct fuse_lowlevel_ops ops = {0};
    struct fuse_args arguments = FUSE_ARGS_INIT(0, NULL);

    (void)fuse_opt_add_arg(&arguments, FILESYSTEM_NAME);
    if (admit_others)
        (void)fuse_opt_add_arg(&arguments, "-oallow_other");
    struct fuse_session *session = fuse_session_new(&arguments, &ops, sizeof(ops), NULL);
    fuse_opt_free_args(&arguments);

    bool mounted = session && fuse_session_mount(session, folder) == 0;
    if (mounted)
        fuse_session_unmount(session);
    if (session)
        fuse_session_destroy(session);
    return mounted ? 0 : error_set(error, EPERM, "the system refused a FUSE mount");
}
