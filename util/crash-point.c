#include "landfall/util/crash-point.h"

#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static char chosen[64];
static atomic_long passes_left;

static void read_choice(void) {
    const char *setting = secure_getenv("LANDFALL_CRASH_AT");
    if (!setting)
        return;

    size_t length = strcspn(setting, ":");
    if (length < sizeof(chosen))
        memcpy(chosen, setting, length);
    passes_left = setting[length] ? strtol(setting + length + 1, NULL, 10) : 1;
}

void crash_point(const char *name) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;

    pthread_once(&once, read_choice);
    if (strcmp(name, chosen) == 0 && atomic_fetch_sub(&passes_left, 1) == 1)
        (void)kill(getpid(), SIGKILL);
}
