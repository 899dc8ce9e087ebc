#include "daemon/launch.h"

static int run(const Arguments *arguments, GError **error) {
    g_auto(DaemonOptions) options = {0};

    int r = daemon_options_read(arguments, &options, error);
    if (r < 0)
        return r;
    if (!options.listen.address)
        options.listen.address = LISTEN_FREE_PORT;
    return launch_daemon(arguments, &options, error);
}

const Command command_serve = {
    .name = "serve",
    .summary = "Run the daemon with no mount, for the API alone",
    .description =
        "Runs the daemon as `mount` does, but needs no /dev/fuse and no privilege. Clients and "
        "tasks reach the volumes only through the API, which without --listen is on a free port of "
        "127.0.0.1.\n\n"
        "  landfall serve --listen 127.0.0.1:8080 --volume main.default.files --detach",
    .options = launch_option_list,
    .shared_options = daemon_option_list,
    .run = run,
};
