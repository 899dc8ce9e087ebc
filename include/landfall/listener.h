#pragma once

/* The API's TCP socket. It is opened before all else, since tasks are told its address. */

#include <glib.h>
#include <stdbool.h>

#define LISTEN_FREE_PORT "127.0.0.1:0"

typedef struct {
    const char *address;          /* ADDR:PORT, or NULL for no TCP */
    const char *certificate_file; /* both NULL for no TLS */
    const char *key_file;
    bool insecure; /* any address may do without TLS */
} ListenOptions;

typedef struct {
    int fd;
    char *url;             /* by which a program on this machine reaches it */
    char *tls_certificate; /* PEM text, or NULL */
    char *tls_key;
} Listener;

/* Whether they make sense together. It reads no file and opens no socket. */
int listen_options_check(const ListenOptions *options, GError **error);

int listener_open(const ListenOptions *options, Listener **listener, GError **error);
void listener_free(Listener *listener);

G_DEFINE_AUTOPTR_CLEANUP_FUNC(Listener, listener_free)
