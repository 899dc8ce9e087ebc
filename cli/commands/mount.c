#include "daemon/background.h"
#include "daemon/daemon.h"
#include "daemon/state-folder.h"
#include "paths.h"
#include "printer.h"

static int run_in_foreground(const DaemonOptions *options, GError **error) {
    g_autoptr(Daemon) daemon = NULL;

    int r = daemon_new(options, &daemon, error);
    if (r >= 0)
        r = daemon_start(daemon, error);
    if (r >= 0)
        daemon_serve(daemon);
    return r;
}

static int run(const Arguments *arguments, GError **error) {
    g_autofree char *state_dir = arguments_state_dir(arguments);
    g_auto(DaemonOptions) options = {0};
    Background daemon = {0};

    if (!*arguments_operand(arguments, 0))
        return misuse(error, "mount needs DIR, and was given an empty word");

    int r = daemon_options_read(arguments, &options, error);
    if (r < 0)
        return r;
    options.state_dir = path_resolve(state_dir);
    options.mountpoint = path_resolve(arguments_operand(arguments, 0));

    if (!arguments_has(arguments, "detach"))
        return run_in_foreground(&options, error);

    r = background_start(&options, BACKGROUND_DETACHED, &daemon, error);
    if (r >= 0 && !arguments_has(arguments, "quiet"))
        print_notice("the daemon is process %d, and its log goes on in %s/" STATE_LOG_NAME,
                     daemon.pid, options.state_dir);
    return r;
}

const Command command_mount = {
    .name = "mount",
    .operands = "DIR",
    .summary = "Run the daemon, with the volumes mounted on a folder",
    .description =
        "Runs the daemon, with the catalogs as the entries of DIR, which is usually /Volumes. It "
        "makes DIR if need be, and clears a mount that a dead daemon left there. It logs to "
        "standard error until SIGTERM, Ctrl-C or `landfall stop`.\n\n"
        "  landfall mount ~/Volumes --policy policy.yaml --jobs jobs/ --detach",
    .options =
        (const Option[]){
            {"detach", NULL,
             "Return once the daemon is ready. It logs to " STATE_LOG_NAME " in the state folder."},
            {0},
        },
    .shared_options = daemon_option_list,
    .run = run,
};
