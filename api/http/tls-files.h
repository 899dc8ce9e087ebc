#pragma once

/* The certificate and the key, checked here since the HTTP server could not say what is wrong. */

#include "landfall/listener.h"

/* Fills in the two texts of `listener`. */
int tls_files_read(const ListenOptions *options, Listener *listener, GError **error);

/* `host`, a name or a bare address, if the certificate is for it; otherwise a name that it is for.
 */
char *tls_choose_host(const char *certificate, const char *host);
