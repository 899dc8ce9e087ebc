#include "landfall/util/capability.h"

#include <glib.h>
#include <stdint.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

bool capability_held(int capability) {
    struct __user_cap_header_struct header = {_LINUX_CAPABILITY_VERSION_3};
    struct __user_cap_data_struct sets[_LINUX_CAPABILITY_U32S_3] = {0};

    return syscall(SYS_capget, &header, sets) == 0 &&
           (sets[CAP_TO_INDEX(capability)].effective & CAP_TO_MASK(capability));
}

void capabilities_drop(void) {
    struct __user_cap_header_struct header = {_LINUX_CAPABILITY_VERSION_3};
    struct __user_cap_data_struct none[_LINUX_CAPABILITY_U32S_3] = {0};

    (void)syscall(SYS_capset, &header, none);
}

bool uid_is_mapped(uid_t uid) {
    g_autofree char *map = NULL;

    if (!g_file_get_contents("/proc/self/uid_map", &map, NULL, NULL))
        return true;

    for (char *rest = map;;) {
        uint64_t first = strtoull(rest, &rest, 10);
        (void)strtoull(rest, &rest, 10);
        uint64_t count = strtoull(rest, &rest, 10);
        if (count == 0)
            return false;
        if (uid >= first && uid - first < count)
            return true;
    }
}
