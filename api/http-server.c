#include "http-server.h"

#include <microhttpd.h>
#include <poll.h>
#include <string.h>
#include <sys/eventfd.h>

#include "landfall/util/cleanup.h"
#include "landfall/util/clock.h"
#include "landfall/util/error.h"
#include "landfall/util/log.h"

/* A user may have this many connections beyond the limit that wait to be told so. */
#define MOST_REFUSED_PER_USER 32
#define MOST_CONNECTIONS 8192
#define FAREWELL_MS 2000

struct HttpServer {
    HttpServerConfig config;
    struct MHD_Daemon *daemon;
    int stopping_fd;

    pthread_mutex_t mutex; /* guards the rest */
    pthread_cond_t all_replied;
    unsigned replies_owed;
    GHashTable *connections_by_user; /* uid to count */
};

/* There is one for each connection, which serves its requests in turn. */
struct HttpExchange {
    HttpServer *server;
    struct MHD_Connection *connection;
    int socket_fd;
    struct ucred peer;
    bool over_limit;

    /* Of the present request. */
    GString *body;
    HttpFault fault;
    bool handled;
    bool replied;
};

/* Returns the user's new count. */
static unsigned count_connection(HttpServer *server, uid_t uid, int change) {
    MUTEX_GUARD(&server->mutex);
    void *key = GUINT_TO_POINTER(uid);
    int count = GPOINTER_TO_INT(g_hash_table_lookup(server->connections_by_user, key)) + change;

    if (count > 0)
        g_hash_table_insert(server->connections_by_user, key, GINT_TO_POINTER(count));
    else
        g_hash_table_remove(server->connections_by_user, key);
    return count;
}

static void count_reply_owed(HttpServer *server, int change) {
    MUTEX_GUARD(&server->mutex);

    server->replies_owed += change;
    if (server->replies_owed == 0)
        pthread_cond_broadcast(&server->all_replied);
}

static HttpExchange *exchange_new(HttpServer *server, struct MHD_Connection *connection) {
    HttpExchange *exchange = g_new0(HttpExchange, 1);
    socklen_t size = sizeof(exchange->peer);

    exchange->server = server;
    exchange->connection = connection;
    exchange->body = g_string_new(NULL);
    exchange->socket_fd =
        MHD_get_connection_info(connection, MHD_CONNECTION_INFO_CONNECTION_FD)->connect_fd;
    if (getsockopt(exchange->socket_fd, SOL_SOCKET, SO_PEERCRED, &exchange->peer, &size) < 0)
        exchange->peer = (struct ucred){.uid = (uid_t)-1, .gid = (gid_t)-1};

    /* Limits are for each user, so that one cannot shut the others out. */
    unsigned count = count_connection(server, exchange->peer.uid, +1);
    exchange->over_limit = count > server->config.most_connections_per_user;
    if (count > server->config.most_connections_per_user + MOST_REFUSED_PER_USER)
        (void)shutdown(exchange->socket_fd, SHUT_RDWR);
    return exchange;
}

static void exchange_free(HttpExchange *exchange) {
    count_connection(exchange->server, exchange->peer.uid, -1);
    g_string_free(exchange->body, TRUE);
    g_free(exchange);
}

static HttpExchange *exchange_of(struct MHD_Connection *connection) {
    return MHD_get_connection_info(connection, MHD_CONNECTION_INFO_SOCKET_CONTEXT)->socket_context;
}

static void on_connection(void *server, struct MHD_Connection *connection, void **exchange,
                          enum MHD_ConnectionNotificationCode code) {
    if (code == MHD_CONNECTION_NOTIFY_STARTED)
        *exchange = exchange_new(server, connection);
    else
        g_clear_pointer(exchange, exchange_free);
}

/* Only here is the target seen before decoding, which would cut it short at a NUL. */
static void *on_request_line(void *server, const char *target, struct MHD_Connection *connection) {
    HttpExchange *exchange = exchange_of(connection);

    g_string_truncate(exchange->body, 0);
    exchange->replied = false;
    exchange->fault = exchange->over_limit              ? HTTP_FAULT_TOO_MANY_CONNECTIONS
                      : target && strstr(target, "%00") ? HTTP_FAULT_NUL_IN_TARGET
                                                        : HTTP_FAULT_NONE;
    return NULL;
}

static void on_request_end(void *server, struct MHD_Connection *connection, void **context,
                           enum MHD_RequestTerminationCode code) {
    HttpExchange *exchange = exchange_of(connection);

    if (code == MHD_REQUEST_TERMINATED_TIMEOUT_REACHED)
        log_warning("closed a connection from uid %u, which stood still for %us during a request",
                    exchange->peer.uid, exchange->server->config.idle_seconds);
    if (exchange->handled)
        count_reply_owed(server, -1);
    exchange->handled = false;
}

static enum MHD_Result exchange_handle(HttpExchange *exchange, const char *method,
                                       const char *path) {
    const HttpServerConfig *config = &exchange->server->config;
    HttpRequest request = {method, path, exchange->body, exchange->peer, exchange->fault};

    exchange->handled = true;
    count_reply_owed(exchange->server, +1);

    /* The time that the handler takes is not the caller's idleness. */
    MHD_set_connection_option(exchange->connection, MHD_CONNECTION_OPTION_TIMEOUT, 0U);
    config->handle(exchange, &request, config->data);
    MHD_set_connection_option(exchange->connection, MHD_CONNECTION_OPTION_TIMEOUT,
                              config->idle_seconds);
    return exchange->replied ? MHD_YES : MHD_NO;
}

static uint64_t announced_body_bytes(struct MHD_Connection *connection) {
    const char *length =
        MHD_lookup_connection_value(connection, MHD_HEADER_KIND, MHD_HTTP_HEADER_CONTENT_LENGTH);

    return length ? g_ascii_strtoull(length, NULL, 10) : 0;
}

/* Called for the headers, then for each piece of the body, then once more with no piece. */
static enum MHD_Result on_request_part(void *data, struct MHD_Connection *connection,
                                       const char *path, const char *method, const char *version,
                                       const char *piece, size_t *piece_bytes, void **context) {
    HttpExchange *exchange = exchange_of(connection);
    size_t most_bytes = exchange->server->config.most_body_bytes;

    if (!*context) {
        *context = exchange;
        if (announced_body_bytes(connection) <= most_bytes)
            return MHD_YES;
        exchange->fault = HTTP_FAULT_BODY_TOO_LARGE;
    } else if (*piece_bytes > 0) {
        /* No reply can be sent in the middle of a body, so the rest of one is read and dropped. */
        if (*piece_bytes > most_bytes - exchange->body->len)
            exchange->fault = HTTP_FAULT_BODY_TOO_LARGE;
        else
            g_string_append_len(exchange->body, piece, *piece_bytes);
        *piece_bytes = 0;
        return MHD_YES;
    }
    return exchange->handled ? MHD_NO : exchange_handle(exchange, method, path);
}

const char *http_exchange_query(const HttpExchange *exchange, const char *name) {
    return MHD_lookup_connection_value(exchange->connection, MHD_GET_ARGUMENT_KIND, name);
}

bool http_exchange_wait(const HttpExchange *exchange, int fd) {
    struct pollfd watched[] = {
        {.fd = fd, .events = POLLIN},
        {.fd = exchange->socket_fd, .events = POLLRDHUP},
        {.fd = exchange->server->stopping_fd, .events = POLLIN},
    };

    return TEMP_FAILURE_RETRY(poll(watched, G_N_ELEMENTS(watched), -1)) > 0 && watched[0].revents;
}

void http_exchange_reply(HttpExchange *exchange, unsigned status, const char *content_type,
                         const void *body, size_t size) {
    struct MHD_Response *response =
        MHD_create_response_from_buffer(size, (void *)body, MHD_RESPMEM_MUST_COPY);
    if (!response)
        return;

    MHD_add_response_header(response, MHD_HTTP_HEADER_CONTENT_TYPE, content_type);
    if (exchange->over_limit)
        MHD_add_response_header(response, MHD_HTTP_HEADER_CONNECTION, "close");
    exchange->replied = MHD_queue_response(exchange->connection, status, response) == MHD_YES;
    MHD_destroy_response(response);
}

int http_server_start(const HttpServerConfig *config, int listen_fd, HttpServer **server,
                      GError **error) {
    g_autoptr(HttpServer) made = g_new0(HttpServer, 1);

    made->config = *config;
    made->connections_by_user = g_hash_table_new(NULL, NULL);
    pthread_mutex_init(&made->mutex, NULL);
    pthread_cond_init(&made->all_replied, NULL);
    made->stopping_fd = eventfd(0, EFD_CLOEXEC);
    if (made->stopping_fd < 0)
        return error_set_errno(error, errno, "cannot start the HTTP server");

    struct MHD_OptionItem options[] = {
        {MHD_OPTION_LISTEN_SOCKET, listen_fd},
        {MHD_OPTION_CONNECTION_LIMIT, MOST_CONNECTIONS},
        {MHD_OPTION_CONNECTION_TIMEOUT, config->idle_seconds},
        {MHD_OPTION_NOTIFY_CONNECTION, (intptr_t)on_connection, made},
        {MHD_OPTION_URI_LOG_CALLBACK, (intptr_t)on_request_line, made},
        {MHD_OPTION_NOTIFY_COMPLETED, (intptr_t)on_request_end, made},
        {MHD_OPTION_END},
    };
    made->daemon = MHD_start_daemon(
        MHD_USE_THREAD_PER_CONNECTION | MHD_USE_POLL_INTERNAL_THREAD | MHD_USE_ITC, 0, NULL, NULL,
        on_request_part, made, MHD_OPTION_ARRAY, options, MHD_OPTION_END);
    if (!made->daemon)
        return error_set_errno(error, errno, "cannot start the HTTP server");

    *server = g_steal_pointer(&made);
    return 0;
}

static void await_replies(HttpServer *server) {
    MUTEX_GUARD(&server->mutex);
    int64_t deadline_ms = monotonic_ms() + FAREWELL_MS;

    while (server->replies_owed > 0)
        if (!condition_wait_until(&server->all_replied, &server->mutex, deadline_ms))
            break;
}

void http_server_free(HttpServer *server) {
    if (!server)
        return;

    if (server->daemon) {
        (void)eventfd_write(server->stopping_fd, 1);
        await_replies(server);
        MHD_stop_daemon(server->daemon);
    }
    fd_clear(&server->stopping_fd);
    g_hash_table_unref(server->connections_by_user);
    pthread_cond_destroy(&server->all_replied);
    pthread_mutex_destroy(&server->mutex);
    g_free(server);
}
