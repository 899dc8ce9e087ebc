#include "landfall/util/curl-setup.h"

#include <glib.h>
#include <sys/socket.h>

static curl_socket_t open_socket(void *data, curlsocktype purpose, struct curl_sockaddr *address) {
    return socket(address->family, address->socktype | SOCK_CLOEXEC, address->protocol);
}

/* The usual proxy variables hold, but a proxy's loopback is not this machine's. */
static void bypass_proxy_for_loopback(CURL *curl) {
    const char *others = g_getenv("no_proxy") ?: g_getenv("NO_PROXY");
    g_autofree char *hosts = g_strconcat("localhost,127.0.0.1,::1,", others, NULL);

    if (g_strcmp0(others, "*") != 0)
        curl_easy_setopt(curl, CURLOPT_NOPROXY, hosts);
}

void curl_setup_for_remote(CURL *curl) {
    curl_easy_setopt(curl, CURLOPT_USERAGENT, "landfall/" LANDFALL_VERSION);
    curl_easy_setopt(curl, CURLOPT_NOSIGNAL, 1L);
    curl_easy_setopt(curl, CURLOPT_OPENSOCKETFUNCTION, open_socket);
#if CURL_AT_LEAST_VERSION(7, 87, 0)
    /* Or giving up on a name server would hold up every request until it answers. */
    curl_easy_setopt(curl, CURLOPT_QUICK_EXIT, 1L);
#endif
    bypass_proxy_for_loopback(curl);
}
