/* The list of routes, and the steps that every request goes through on its way to one. */

#include "landfall/api.h"

#include <string.h>

#include "control-socket.h"
#include "landfall/audit.h"
#include "routes.h"

#define MOST_BODY_BYTES (1 << 20)
#define MOST_CONNECTIONS_PER_USER 256
#define IDLE_SECONDS 30

struct Api {
    ApiConfig config;
    int listen_fd; /* until the server takes it */
    HttpServer *server;
};

typedef struct {
    const char *method;
    const char *path;
    RouteFunction *function;
    Role role;
    const char *action; /* for the refusal, where the role is more than a member's */
} Route;

static const Route routes[] = {
    {"GET", API_PREFIX "status", route_status},
    {"POST", API_PREFIX "reload", route_reload, ROLE_OPERATOR, "reload the daemon"},
    {"POST", API_PREFIX "stop", route_stop, ROLE_OPERATOR, "stop the daemon"},
    {"POST", API_PREFIX "bind", route_bind, ROLE_OWNER, "use `landfall as`"},
    {"POST", API_PREFIX "settle", route_settle},
    {"POST", API_PREFIX "clock/advance", route_advance_clock, ROLE_OPERATOR, "move the clock"},

    {"GET", API_PREFIX "can", route_can},
    {"GET", API_PREFIX "events", route_list_events},
    {"GET", API_PREFIX "recovered", route_list_recovered},
    {"GET", API_PREFIX "audit", route_list_audit},
    {"GET", API_PREFIX "why", route_why},

    {"GET", API_PREFIX "alerts", route_list_alerts},
    {"POST", API_PREFIX "alerts/flush", route_flush_alerts},
    {"GET", API_PREFIX "metrics", route_metrics},
    {"GET", "/metrics", route_metrics},

    {"GET", API_PREFIX "jobs", route_list_jobs},
    {"POST", API_PREFIX "jobs/pause", route_pause_job},
    {"POST", API_PREFIX "jobs/resume", route_resume_job},
    {"POST", API_PREFIX "jobs/run", route_run_job},
    {"GET", API_PREFIX "jobs/unprocessed", route_list_unprocessed},
    {"GET", API_PREFIX "deliveries", route_list_deliveries},
    {"POST", API_PREFIX "jobs/rerun", route_rerun_job},

    {"GET", API_PREFIX "backfills", route_list_backfills},
    {"GET", API_PREFIX "backfills/get", route_get_backfill},
    {"GET", API_PREFIX "backfills/slices", route_list_slices},
    {"POST", API_PREFIX "backfills/start", route_start_backfill},
    {"POST", API_PREFIX "backfills/cancel", route_cancel_backfill},

    {"GET", API_PREFIX "runs", route_list_runs},
    {"GET", API_PREFIX "runs/get", route_get_run},
    {"GET", API_PREFIX "runs/wait", route_wait_run},
    {"GET", API_PREFIX "runs/files", route_list_run_files},
    {"GET", API_PREFIX "runs/log", route_read_log},
    {"GET", API_PREFIX "runs/output", route_get_task_output},
    {"POST", API_PREFIX "runs/cancel", route_cancel_run},
    {"POST", API_PREFIX "runs/repair", route_repair_run},

    {"POST", API_PREFIX "task-values", route_set_task_value},
    {"GET", API_PREFIX "task-values", route_get_task_value},
    {"POST", API_PREFIX "task-output", route_set_task_output},
};

static const Route *find_route(const HttpRequest *http) {
    for (size_t i = 0; i < G_N_ELEMENTS(routes); i++)
        if (strcmp(routes[i].path, http->path) == 0 && strcmp(routes[i].method, http->method) == 0)
            return &routes[i];
    return NULL;
}

/* For a request that cannot reach a route. */
static void refuse(const Request *request, const HttpRequest *http) {
    g_autofree char *message = NULL;

    switch (http->fault) {
    case HTTP_FAULT_TOO_MANY_CONNECTIONS:
        message = g_strdup_printf("uid %u has %d connections open, which is the limit; close some",
                                  http->peer.uid, MOST_CONNECTIONS_PER_USER);
        request_refuse(request, 429, "REQUEST_LIMIT_EXCEEDED", message);
        break;
    case HTTP_FAULT_BODY_TOO_LARGE:
        message =
            g_strdup_printf("the request's body is over the limit of %d bytes", MOST_BODY_BYTES);
        request_refuse(request, 413, "BAD_REQUEST", message);
        break;
    case HTTP_FAULT_NUL_IN_TARGET:
        request_refuse(request, 400, "BAD_REQUEST", "the request's URL may not hold a NUL (%00)");
        break;
    case HTTP_FAULT_NONE:
        message = g_strdup_printf("Landfall has no endpoint %s %s", http->method, http->path);
        request_refuse(request, 404, "ENDPOINT_NOT_FOUND", message);
        break;
    }
}

static int follow_route(const Route *route, Request *request, const HttpRequest *http,
                        GError **error) {
    const ApiConfig *daemon = request->daemon;

    request_identify(request, http->peer.uid, http->peer.gid, http->peer.pid);
    int r = access_require(request, route->role, route->action, error);
    if (r >= 0)
        r = request_parse_body(request, http->body, error);
    if (r < 0)
        return r;

    daemon->barrier(daemon->data);
    return route->function(request, error);
}

/* Without the reason, which may repeat what the caller sent, and so would make a flood of rows. */
static void audit_refusal(const Request *request, const Route *route) {
    g_autofree char *subject = g_strjoin(" ", route->method, route->path, NULL);
    AuditRecord record = {
        .time_ms = clock_now_ms(request->daemon->clock),
        .principal = request->caller.principal,
        .uid = request->caller.uid,
        .action = AUDIT_CALL_API,
        .subject = subject,
        .denial = "permission denied",
    };

    journal_audit(request->daemon->journal, &record);
}

static void handle(HttpExchange *exchange, const HttpRequest *http, void *config) {
    g_auto(Request) request = {.daemon = config, .exchange = exchange};
    g_autoptr(GError) error = NULL;
    const Route *route = find_route(http);

    if (http->fault != HTTP_FAULT_NONE || !route) {
        refuse(&request, http);
    } else if (follow_route(route, &request, http, &error) < 0) {
        if (error->code == EACCES)
            audit_refusal(&request, route);
        request_fail(&request, error);
    }
}

int api_new(const ApiConfig *config, Api **api, GError **error) {
    int listen_fd = -1;

    int r = control_socket_listen(config->state_dir, &listen_fd, error);
    if (r < 0)
        return r;

    *api = g_new(Api, 1);
    **api = (Api){.config = *config, .listen_fd = listen_fd};
    return 0;
}

int api_start(Api *api, GError **error) {
    HttpServerConfig config = {
        .most_body_bytes = MOST_BODY_BYTES,
        .most_connections_per_user = MOST_CONNECTIONS_PER_USER,
        .idle_seconds = IDLE_SECONDS,
        .handle = handle,
        .data = &api->config,
    };

    int r = http_server_start(&config, api->listen_fd, &api->server, error);
    if (r < 0)
        return r;
    api->listen_fd = -1;
    return 0;
}

void api_free(Api *api) {
    if (!api)
        return;
    http_server_free(api->server);
    fd_clear(&api->listen_fd);
    g_free(api);
}
