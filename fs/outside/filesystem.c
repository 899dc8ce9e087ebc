#include "filesystem.h"

#include <glib.h>
#include <linux/magic.h>
#include <stdint.h>
#include <sys/vfs.h>

static const uint32_t shared_types[] = {
    AFS_FS_MAGIC,    AFS_SUPER_MAGIC,   CEPH_SUPER_MAGIC, CIFS_SUPER_MAGIC, FUSE_SUPER_MAGIC,
    NFS_SUPER_MAGIC, OCFS2_SUPER_MAGIC, SMB2_SUPER_MAGIC, V9FS_MAGIC,       0x19830326, /* BeeGFS */
    0x01161970,                                                                         /* GFS2 */
    0x47504653,                                                                         /* GPFS */
    0x0bd00bd0,                                                                         /* Lustre */
    0x7c7c6673, /* Parallels' shared folders */
    0x786f4256, /* VirtualBox's */
};

static uint32_t filesystem_type(int fd) {
    struct statfs filesystem;

    return fstatfs(fd, &filesystem) < 0 ? 0 : (uint32_t)filesystem.f_type;
}

static bool type_is_shared(uint32_t type) {
    for (size_t i = 0; i < G_N_ELEMENTS(shared_types); i++)
        if (type == shared_types[i])
            return true;
    return false;
}

bool filesystem_is_local(int fd) {
    return !type_is_shared(filesystem_type(fd));
}

bool filesystem_keeps_inodes(int fd) {
    uint32_t type = filesystem_type(fd);

    return type == NFS_SUPER_MAGIC ||
           !(type_is_shared(type) || type == MSDOS_SUPER_MAGIC || type == EXFAT_SUPER_MAGIC);
}
