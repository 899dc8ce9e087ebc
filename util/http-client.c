#include "landfall/util/http-client.h"

#include <curl/curl.h>

#include "landfall/util/error.h"

struct HttpClient {
    CURL *curl;
    struct curl_slist *json_headers;
};

static size_t gather_body(char *bytes, size_t size, size_t count, void *body) {
    g_string_append_len(body, bytes, size * count);
    return size * count;
}

int http_client_new(const char *socket_path, HttpClient **client, GError **error) {
    g_autoptr(HttpClient) made = g_new0(HttpClient, 1);

    made->curl = curl_easy_init();
    made->json_headers = curl_slist_append(NULL, "Content-Type: application/json");
    if (!made->curl || !made->json_headers ||
        curl_easy_setopt(made->curl, CURLOPT_UNIX_SOCKET_PATH, socket_path) != CURLE_OK)
        return error_set(error, ENOTSUP, "libcurl could not be set up for a Unix socket");

    curl_easy_setopt(made->curl, CURLOPT_PROXY, "");
    curl_easy_setopt(made->curl, CURLOPT_NOSIGNAL, 1L);
    curl_easy_setopt(made->curl, CURLOPT_PATH_AS_IS, 1L);
    curl_easy_setopt(made->curl, CURLOPT_USERAGENT, "landfall/" LANDFALL_VERSION);
    curl_easy_setopt(made->curl, CURLOPT_WRITEFUNCTION, gather_body);
    *client = g_steal_pointer(&made);
    return 0;
}

void http_client_free(HttpClient *client) {
    if (!client)
        return;
    curl_easy_cleanup(client->curl);
    curl_slist_free_all(client->json_headers);
    g_free(client);
}

static int explain_failure(CURL *curl, CURLcode code, GError **error) {
    long os_errno = 0;

    if (code != CURLE_COULDNT_CONNECT)
        return error_set(error, ECONNRESET, "%s", curl_easy_strerror(code));
    curl_easy_getinfo(curl, CURLINFO_OS_ERRNO, &os_errno);
    return error_set_errno(error, os_errno ? (int)os_errno : ECONNREFUSED, "cannot connect");
}

int http_client_send(HttpClient *client, const char *method, const char *url, const char *json,
                     HttpResponse *response, GError **error) {
    g_autoptr(GString) body = g_string_new(NULL);
    CURL *curl = client->curl;

    if (json)
        curl_easy_setopt(curl, CURLOPT_POSTFIELDS, json);
    else
        curl_easy_setopt(curl, CURLOPT_HTTPGET, 1L);
    curl_easy_setopt(curl, CURLOPT_HTTPHEADER, json ? client->json_headers : NULL);
    curl_easy_setopt(curl, CURLOPT_CUSTOMREQUEST, method);
    curl_easy_setopt(curl, CURLOPT_URL, url);
    curl_easy_setopt(curl, CURLOPT_WRITEDATA, body);

    CURLcode code = curl_easy_perform(curl);
    if (code != CURLE_OK)
        return explain_failure(curl, code, error);

    curl_easy_getinfo(curl, CURLINFO_RESPONSE_CODE, &response->status);
    response->body = g_steal_pointer(&body);
    return 0;
}

void http_response_clear(HttpResponse *response) {
    if (response->body)
        g_string_free(g_steal_pointer(&response->body), TRUE);
}
