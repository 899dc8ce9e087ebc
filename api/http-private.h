#pragma once

/* The inside of the HTTP server: http-server.c has its connections, http-exchange.c a request. */

#include <microhttpd.h>
#include <pthread.h>

#include "http-server.h"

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
typedef struct {
    HttpServer *server;
    struct MHD_Connection *library;
    int socket_fd;
    struct ucred peer;
    bool over_limit;
    bool nul_in_target; /* of the present request */
} HttpConnection;

HttpConnection *http_connection_of(struct MHD_Connection *library);

/* Brackets the time in which a request is handled, and which is not its caller's idleness. */
void http_connection_begin_work(HttpConnection *connection);
void http_connection_end_work(HttpConnection *connection);

void http_server_count_reply_owed(HttpServer *server, int change);

/* libmicrohttpd's callbacks for a request. */
enum MHD_Result http_exchange_on_part(void *data, struct MHD_Connection *library, const char *path,
                                      const char *method, const char *version, const char *piece,
                                      size_t *piece_bytes, void **context);
void http_exchange_on_end(void *data, struct MHD_Connection *library, void **context,
                          enum MHD_RequestTerminationCode code);
