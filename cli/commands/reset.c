#include "client.h"

static int run(const Arguments *arguments, GError **error) {
    g_autoptr(Client) client = client_new(arguments);

    return client_post(client, "reset", NULL, NULL, NULL, error);
}

const Command command_reset = {
    .name = "reset",
    .summary = "Go back to a fresh start, for the next test",
    .description =
        "Cancels the runs, empties the managed volumes, forgets every event, run and timer and all "
        "that was made through the API, puts a manual clock back to its start, and reads the "
        "policy and the jobs again. The mount, the API's address and tokens stay, and so do the "
        "files in external locations. It waits for uploads to a bucket, and is refused while they "
        "fail.\n\n"
        "Only for the throw-away state of `landfall exec`.",
    .run = run,
};
