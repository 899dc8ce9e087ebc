/* The API's life. Each way in has a server of its own, so a flood on one leaves the other open. */

#include "landfall/api.h"

#include <fcntl.h>

#include "call.h"
#include "databricks/files/state.h"
#include "http/control-socket.h"
#include "page/passes.h"
#include "tokens.h"

#define MOST_CONNECTIONS 256
#define IDLE_SECONDS 30

typedef struct {
    Entrance entrance;
    int listen_fd; /* until the server takes it */
    HttpServer *server;
} Door;

struct Api {
    ApiConfig config;
    Tokens *tokens;
    FilesState *files;
    Passes *passes;
    Gate gate;
    Door control;
    Door tcp;
};

int api_new(const ApiConfig *config, Api **api, GError **error) {
    g_autoptr(Api) made = g_new(Api, 1);

    *made =
        (Api){.config = *config, .gate = GATE_INIT, .control.listen_fd = -1, .tcp.listen_fd = -1};
    made->files = files_state_new();
    made->passes = passes_new();
    int r = tokens_load(&made->config, &made->tokens, error);
    if (r >= 0)
        r = control_socket_listen(config->state_dir, &made->control.listen_fd, error);
    if (r < 0)
        return r;

    if (config->listener) {
        made->tcp.listen_fd = fcntl(config->listener->fd, F_DUPFD_CLOEXEC, 0);
        if (made->tcp.listen_fd < 0)
            return error_set_errno(error, errno, "cannot serve %s", config->listener->url);
    }
    *api = g_steal_pointer(&made);
    return 0;
}

/* `listener` is NULL for the control socket. */
static int door_open(Door *door, Api *api, const Listener *listener, GError **error) {
    HttpServerConfig config = {
        .tcp = listener != NULL,
        .tls_certificate = listener ? listener->tls_certificate : NULL,
        .tls_key = listener ? listener->tls_key : NULL,
        .most_connections = MOST_CONNECTIONS,
        .idle_seconds = IDLE_SECONDS,
        .handle = call_begin,
        .data = &door->entrance,
    };

    door->entrance = (Entrance){
        .daemon = &api->config,
        .tokens = api->tokens,
        .files = api->files,
        .passes = api->passes,
        .gate = &api->gate,
        .tcp = config.tcp,
        .most_connections = config.most_connections,
    };
    int r = http_server_start(&config, door->listen_fd, &door->server, error);
    if (r >= 0)
        door->listen_fd = -1;
    return r;
}

static void door_close(Door *door) {
    http_server_free(door->server);
    fd_clear(&door->listen_fd);
}

int api_start(Api *api, GError **error) {
    const Listener *listener = api->config.listener;

    int r = listener ? door_open(&api->tcp, api, listener, error) : 0;
    return r < 0 ? r : door_open(&api->control, api, NULL, error);
}

static void api_cut_waits_short(Api *api, bool cut) {
    http_server_cut_waits_short(api->control.server, cut);
    if (api->tcp.server)
        http_server_cut_waits_short(api->tcp.server, cut);
}

void api_pause(Api *api) {
    gate_set(&api->gate, GATE_CLOSED);
    api_cut_waits_short(api, true);
    gate_await_empty(&api->gate);
    api_cut_waits_short(api, false);
}

void api_resume(Api *api, Scheduler *scheduler) {
    api->config.scheduler = scheduler;
    gate_set(&api->gate, scheduler ? GATE_OPEN : GATE_BARRED);
}

void api_free(Api *api) {
    if (!api)
        return;
    door_close(&api->tcp);
    door_close(&api->control);
    tokens_free(api->tokens);
    files_state_free(api->files);
    passes_free(api->passes);
    g_free(api);
}
