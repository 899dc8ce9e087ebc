#include "landfall/util/thread.h"

#include <signal.h>

#include "landfall/util/error.h"

int thread_start(const char *name, void *(*function)(void *data), void *data, pthread_t *thread,
                 GError **error) {
    sigset_t all, before;

    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    int code = pthread_create(thread, NULL, function, data);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    if (code != 0)
        return error_set_errno(error, code, "cannot start the %s", name);

    (void)pthread_setname_np(*thread, name);
    return 0;
}
