#pragma once

/*
 * An HTTP server on a Unix socket, with libmicrohttpd kept out of sight. Each connection has a
 * thread of its own, so a handler may block. The server holds callers to its limits, and knows
 * nothing of routes or of what a body means.
 */

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/socket.h>

typedef struct HttpServer HttpServer;

/* One request and its reply. It lasts until the handler returns. */
typedef struct HttpExchange HttpExchange;

typedef enum {
    HTTP_FAULT_NONE,
    HTTP_FAULT_TOO_MANY_CONNECTIONS,
    HTTP_FAULT_BODY_TOO_LARGE,
    HTTP_FAULT_NUL_IN_TARGET,
} HttpFault;

typedef struct {
    const char *method;
    const char *path; /* decoded */
    const GString *body;
    struct ucred peer;
    HttpFault fault; /* the handler must refuse the request, and say why */
} HttpRequest;

typedef struct {
    size_t most_body_bytes;
    unsigned most_connections_per_user;
    unsigned idle_seconds; /* after which a connection is closed, unless its handler is running */
    /* Must call http_exchange_reply() once. */
    void (*handle)(HttpExchange *exchange, const HttpRequest *request, void *data);
    void *data;
} HttpServerConfig;

/* Takes over `listen_fd` if it succeeds. */
int http_server_start(const HttpServerConfig *config, int listen_fd, HttpServer **server,
                      GError **error);

/* Ends the waits of http_exchange_wait(), and gives replies under way a moment to be sent. */
void http_server_free(HttpServer *server);

/* A decoded parameter of the query, or NULL. */
const char *http_exchange_query(const HttpExchange *exchange, const char *name);

/* Waits until `fd` is readable. False if the caller hangs up or the server stops first. */
bool http_exchange_wait(const HttpExchange *exchange, int fd);

void http_exchange_reply(HttpExchange *exchange, unsigned status, const char *content_type,
                         const void *body, size_t size);

G_DEFINE_AUTOPTR_CLEANUP_FUNC(HttpServer, http_server_free)
