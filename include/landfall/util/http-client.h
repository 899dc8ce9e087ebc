#pragma once

/* HTTP requests, with libcurl kept out of sight. A client belongs to one thread at a time. */

#include <glib.h>

typedef struct HttpClient HttpClient;

typedef struct {
    long status;
    GString *body;
} HttpResponse;

/* Sends every request to the Unix socket at `socket_path`, over one connection where it can. */
int http_client_new(const char *socket_path, HttpClient **client, GError **error);
void http_client_free(HttpClient *client);

/*
 * Succeeds if there is a whole response, whatever its status. `json` is the request's body, or
 * NULL. A failure to connect has the system's errno, and any later one is -ECONNRESET.
 */
int http_client_send(HttpClient *client, const char *method, const char *url, const char *json,
                     HttpResponse *response, GError **error);

void http_response_clear(HttpResponse *response);

G_DEFINE_AUTOPTR_CLEANUP_FUNC(HttpClient, http_client_free)
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(HttpResponse, http_response_clear)
