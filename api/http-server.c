/* The server and its connections. */

#include <string.h>
#include <sys/eventfd.h>

#include "http-private.h"
#include "landfall/util/cleanup.h"
#include "landfall/util/clock.h"
#include "landfall/util/error.h"

/* A user may have this many connections beyond the limit that wait to be told so. */
#define MOST_REFUSED_PER_USER 32
#define MOST_CONNECTIONS 8192
#define FAREWELL_MS 2000

/* Of each connection. It bounds the headers, and half of it is the size of a piece of a body. */
#define TCP_BUFFER_BYTES (256 << 10)
#define UNIX_BUFFER_BYTES (32 << 10)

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

void http_server_count_reply_owed(HttpServer *server, int change) {
    MUTEX_GUARD(&server->mutex);

    server->replies_owed += change;
    if (server->replies_owed == 0)
        pthread_cond_broadcast(&server->all_replied);
}

static HttpConnection *connection_new(HttpServer *server, struct MHD_Connection *library) {
    HttpConnection *connection = g_new0(HttpConnection, 1);
    socklen_t size = sizeof(connection->peer);

    connection->server = server;
    connection->library = library;
    connection->socket_fd =
        MHD_get_connection_info(library, MHD_CONNECTION_INFO_CONNECTION_FD)->connect_fd;
    if (server->config.tcp ||
        getsockopt(connection->socket_fd, SOL_SOCKET, SO_PEERCRED, &connection->peer, &size) < 0)
        connection->peer = (struct ucred){.uid = (uid_t)-1, .gid = (gid_t)-1};

    /* Limits are for each user, so that one cannot shut the others out. */
    unsigned count = count_connection(server, connection->peer.uid, +1);
    connection->over_limit = count > server->config.most_connections;
    if (count > server->config.most_connections + MOST_REFUSED_PER_USER)
        (void)shutdown(connection->socket_fd, SHUT_RDWR);
    return connection;
}

static void connection_free(HttpConnection *connection) {
    count_connection(connection->server, connection->peer.uid, -1);
    g_free(connection);
}

HttpConnection *http_connection_of(struct MHD_Connection *library) {
    return MHD_get_connection_info(library, MHD_CONNECTION_INFO_SOCKET_CONTEXT)->socket_context;
}

void http_connection_begin_work(HttpConnection *connection) {
    MHD_set_connection_option(connection->library, MHD_CONNECTION_OPTION_TIMEOUT, 0U);
}

void http_connection_end_work(HttpConnection *connection) {
    MHD_set_connection_option(connection->library, MHD_CONNECTION_OPTION_TIMEOUT,
                              connection->server->config.idle_seconds);
}

static void on_connection(void *server, struct MHD_Connection *library, void **connection,
                          enum MHD_ConnectionNotificationCode code) {
    if (code == MHD_CONNECTION_NOTIFY_STARTED)
        *connection = connection_new(server, library);
    else
        g_clear_pointer(connection, connection_free);
}

/* Only here is the target seen before decoding, which would cut it short at a NUL. */
static void *on_request_line(void *server, const char *target, struct MHD_Connection *library) {
    http_connection_of(library)->nul_in_target = target && strstr(target, "%00");
    return NULL;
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
        {MHD_OPTION_CONNECTION_MEMORY_LIMIT, config->tcp ? TCP_BUFFER_BYTES : UNIX_BUFFER_BYTES},
        {MHD_OPTION_CONNECTION_TIMEOUT, config->idle_seconds},
        {MHD_OPTION_NOTIFY_CONNECTION, (intptr_t)on_connection, made},
        {MHD_OPTION_URI_LOG_CALLBACK, (intptr_t)on_request_line, made},
        {MHD_OPTION_NOTIFY_COMPLETED, (intptr_t)http_exchange_on_end, made},
        {MHD_OPTION_END},
    };
    made->daemon = MHD_start_daemon(
        MHD_USE_THREAD_PER_CONNECTION | MHD_USE_POLL_INTERNAL_THREAD | MHD_USE_ITC, 0, NULL, NULL,
        http_exchange_on_part, made, MHD_OPTION_ARRAY, options, MHD_OPTION_END);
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
