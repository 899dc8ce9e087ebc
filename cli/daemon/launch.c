#include "launch.h"

#include "background.h"
#include "daemon.h"
#include "landfall/util/path.h"
#include "printer.h"
#include "state-folder.h"

const Option launch_option_list[] = {
    {"detach", NULL,
     "Return once the daemon is ready. It logs to " STATE_LOG_NAME " in the state folder."},
    {0},
};

static int run_in_foreground(const DaemonOptions *options, GError **error) {
    g_autoptr(Daemon) daemon = NULL;

    int r = daemon_new(options, &daemon, error);
    if (r >= 0)
        r = daemon_start(daemon, error);
    if (r >= 0)
        daemon_serve(daemon);
    return r;
}

int launch_daemon(const Arguments *arguments, DaemonOptions *options, GError **error) {
    g_autofree char *state_dir = arguments_state_dir(arguments);
    Background daemon = {0};

    options->state_dir = path_resolve(state_dir);
    if (!arguments_has(arguments, "detach"))
        return run_in_foreground(options, error);

    options->log_to_state = true;
    int r = background_start(options, BACKGROUND_DETACHED, &daemon, error);
    if (r >= 0 && !arguments_has(arguments, "quiet"))
        print_notice("the daemon is process %d, and its log goes on in %s/" STATE_LOG_NAME,
                     daemon.pid, options->state_dir);
    return r;
}
