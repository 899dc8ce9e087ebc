#include "connection.h"

#include <curl/curl.h>
#include <string.h>
#include <unistd.h>

#include "landfall/util/curl-setup.h"
#include "landfall/util/error.h"

#define CONNECT_SECONDS 5
#define BUFFER_BYTES (512L << 10)

/* A page of a thousand of the longest keys, all escaped, is under 4 MiB. */
#define MOST_ANSWER_BYTES (16 << 20)

struct Connection {
    CURLM *multi;
    CURL *curl;
};

typedef struct {
    const Exchange *exchange;
    CURL *curl;
    int64_t sent;
    int failure; /* of the sink, or of reading the body */
} Progress;

Connection *connection_new(void) {
    if (curl_global_init(CURL_GLOBAL_DEFAULT) != CURLE_OK)
        return NULL;

    Connection *connection = g_new(Connection, 1);
    *connection = (Connection){curl_multi_init(), curl_easy_init()};
    if (!connection->multi || !connection->curl)
        g_clear_pointer(&connection, connection_free);
    return connection;
}

void connection_free(Connection *connection) {
    curl_easy_cleanup(connection->curl);
    (void)curl_multi_cleanup(connection->multi);
    g_free(connection);
}

static size_t on_receive(const char *bytes, size_t one, size_t size, void *data) {
    Progress *progress = data;
    const Exchange *exchange = progress->exchange;
    long status = 0;

    curl_easy_getinfo(progress->curl, CURLINFO_RESPONSE_CODE, &status);
    if (exchange->sink && status == exchange->sink_status)
        progress->failure = exchange->sink(bytes, size, exchange->sink_data);
    else if (exchange->answer->len + size > MOST_ANSWER_BYTES)
        progress->failure = -EMSGSIZE;
    else
        g_string_append_len(exchange->answer, bytes, size);
    return progress->failure < 0 ? 0 : size;
}

static size_t on_send(char *buffer, size_t one, size_t room, void *data) {
    Progress *progress = data;
    const Body *body = progress->exchange->body;
    ssize_t size = MIN((int64_t)room, body->size - progress->sent);

    if (body->text)
        memcpy(buffer, body->text + progress->sent, size);
    else
        size = pread(body->fd, buffer, size, body->offset + progress->sent);
    if (size < 0) {
        progress->failure = error_from_errno();
        return CURL_READFUNC_ABORT;
    }
    progress->sent += size;
    return size;
}

/* libcurl starts again by itself when a connection that was kept turns out to be closed. */
static int on_rewind(void *data, curl_off_t offset, int origin) {
    ((Progress *)data)->sent = offset;
    return CURL_SEEKFUNC_OK;
}

static void progress_configure(Progress *progress, const struct curl_slist *headers) {
    const Exchange *exchange = progress->exchange;
    const char *authorities = g_getenv("AWS_CA_BUNDLE");
    CURL *curl = progress->curl;

    curl_easy_reset(curl);
    curl_setup_for_remote(curl);
    curl_easy_setopt(curl, CURLOPT_URL, exchange->url);
    curl_easy_setopt(curl, CURLOPT_PATH_AS_IS, 1L);
    curl_easy_setopt(curl, CURLOPT_HTTP_VERSION, (long)CURL_HTTP_VERSION_1_1);
    curl_easy_setopt(curl, CURLOPT_CUSTOMREQUEST, exchange->method);
    curl_easy_setopt(curl, CURLOPT_NOBODY, (long)g_str_equal(exchange->method, "HEAD"));
    curl_easy_setopt(curl, CURLOPT_HTTPHEADER, headers);
    curl_easy_setopt(curl, CURLOPT_CONNECTTIMEOUT, (long)CONNECT_SECONDS);
    curl_easy_setopt(curl, CURLOPT_LOW_SPEED_LIMIT, 1L);
    curl_easy_setopt(curl, CURLOPT_LOW_SPEED_TIME, exchange->silence_seconds);
    curl_easy_setopt(curl, CURLOPT_BUFFERSIZE, BUFFER_BYTES);
    curl_easy_setopt(curl, CURLOPT_WRITEFUNCTION, on_receive);
    curl_easy_setopt(curl, CURLOPT_WRITEDATA, progress);
    if (authorities && *authorities)
        curl_easy_setopt(curl, CURLOPT_CAINFO, authorities);
    if (!exchange->body)
        return;

    curl_easy_setopt(curl, CURLOPT_UPLOAD, 1L);
    curl_easy_setopt(curl, CURLOPT_INFILESIZE_LARGE, (curl_off_t)exchange->body->size);
    curl_easy_setopt(curl, CURLOPT_UPLOAD_BUFFERSIZE, BUFFER_BYTES);
    curl_easy_setopt(curl, CURLOPT_READFUNCTION, on_send);
    curl_easy_setopt(curl, CURLOPT_READDATA, progress);
    curl_easy_setopt(curl, CURLOPT_SEEKFUNCTION, on_rewind);
    curl_easy_setopt(curl, CURLOPT_SEEKDATA, progress);
}

/* As curl_easy_perform(), but CURLE_ABORTED_BY_CALLBACK as soon as `cancel_fd` is readable. */
static CURLcode connection_perform(Connection *connection, int cancel_fd) {
    struct curl_waitfd cancel = {cancel_fd, CURL_WAIT_POLLIN};
    int running = 0;

    CURLMcode state = curl_multi_add_handle(connection->multi, connection->curl);
    while (state == CURLM_OK && !cancel.revents) {
        state = curl_multi_perform(connection->multi, &running);
        if (state != CURLM_OK || running == 0)
            break;
        state = curl_multi_poll(connection->multi, &cancel, 1, 1000, NULL);
    }

    const CURLMsg *message = curl_multi_info_read(connection->multi, &running);
    CURLcode result = message          ? message->data.result
                      : cancel.revents ? CURLE_ABORTED_BY_CALLBACK
                                       : CURLE_FAILED_INIT;
    (void)curl_multi_remove_handle(connection->multi, connection->curl);
    return result;
}

int connection_exchange(Connection *connection, const Exchange *exchange, GError **error) {
    Progress progress = {exchange, connection->curl};
    struct curl_slist *headers = NULL;
    long status = 0;

    /* A small body costs less than asking first whether the server will take it. */
    if (exchange->body && exchange->body->size < BUFFER_BYTES)
        headers = curl_slist_append(headers, "Expect:");
    for (guint i = 0; i < exchange->headers->len; i++)
        headers = curl_slist_append(headers, exchange->headers->pdata[i]);
    progress_configure(&progress, headers);
    CURLcode result = connection_perform(connection, exchange->cancel_fd);
    curl_slist_free_all(headers);

    if (progress.failure < 0)
        return error_set_errno(error, progress.failure, "the transfer was broken off");
    if (result == CURLE_ABORTED_BY_CALLBACK)
        return error_set(error, ECANCELED, "the daemon is stopping");
    if (result != CURLE_OK)
        return error_set(error, result == CURLE_OPERATION_TIMEDOUT ? ETIMEDOUT : ECONNRESET, "%s",
                         curl_easy_strerror(result));
    curl_easy_getinfo(connection->curl, CURLINFO_RESPONSE_CODE, &status);
    return (int)status;
}

const char *connection_header(Connection *connection, const char *name) {
    struct curl_header *header = NULL;

    return curl_easy_header(connection->curl, name, 0, CURLH_HEADER, -1, &header) == CURLHE_OK
               ? header->value
               : NULL;
}

int64_t connection_header_time_ms(Connection *connection, const char *name) {
    const char *text = connection_header(connection, name);
    int64_t seconds = text ? curl_getdate(text, NULL) : 0;

    return MAX(seconds, 0) * 1000;
}
