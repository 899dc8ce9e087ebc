#include "landfall/util/http-poster.h"

#include "landfall/util/curl-setup.h"
#include "landfall/util/error.h"

typedef struct {
    CURLM *multi;
    CURL *curl;
    struct curl_slist *headers;
    void *tag;
} Transfer;

struct HttpPoster {
    CURLM *multi;
    GHashTable *transfers; /* from a CURL to its Transfer */
};

static void transfer_free(Transfer *transfer) {
    (void)curl_multi_remove_handle(transfer->multi, transfer->curl);
    curl_easy_cleanup(transfer->curl);
    curl_slist_free_all(transfer->headers);
    g_free(transfer);
}

G_DEFINE_AUTOPTR_CLEANUP_FUNC(Transfer, transfer_free)

int http_poster_new(HttpPoster **poster, GError **error) {
    CURLM *multi = curl_global_init(CURL_GLOBAL_DEFAULT) == CURLE_OK ? curl_multi_init() : NULL;

    if (!multi)
        return error_set(error, ENOTSUP, "libcurl could not be set up");
    *poster = g_new(HttpPoster, 1);
    **poster =
        (HttpPoster){multi, g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)transfer_free)};
    return 0;
}

void http_poster_free(HttpPoster *poster) {
    if (!poster)
        return;
    g_hash_table_unref(poster->transfers);
    (void)curl_multi_cleanup(poster->multi);
    g_free(poster);
}

/* The status is all that counts, so a body ends the transfer, however long it would go on. */
static size_t refuse_body(const char *bytes, size_t size, size_t count, void *data) {
    return 0;
}

static void transfer_configure(const Transfer *transfer, const HttpPost *post) {
    CURL *curl = transfer->curl;

    curl_easy_setopt(curl, CURLOPT_URL, post->url);
    curl_easy_setopt(curl, CURLOPT_HTTPHEADER, transfer->headers);
    curl_easy_setopt(curl, CURLOPT_COPYPOSTFIELDS, post->json);
    curl_easy_setopt(curl, CURLOPT_TIMEOUT_MS, (long)post->timeout_ms);
    curl_easy_setopt(curl, CURLOPT_FORBID_REUSE, 1L);
    curl_easy_setopt(curl, CURLOPT_WRITEFUNCTION, refuse_body);
    curl_setup_for_remote(curl);
}

int http_poster_start(HttpPoster *poster, const HttpPost *post, GError **error) {
    g_autoptr(Transfer) transfer = g_new(Transfer, 1);

    *transfer = (Transfer){poster->multi, curl_easy_init(), .tag = post->tag};
    transfer->headers = curl_slist_append(NULL, "Content-Type: application/json");
    bool ready = transfer->curl && transfer->headers;
    for (const char *const *header = post->headers; ready && *header; header++)
        ready = curl_slist_append(transfer->headers, *header) != NULL;
    if (ready)
        transfer_configure(transfer, post);
    if (!ready || curl_multi_add_handle(poster->multi, transfer->curl) != CURLM_OK)
        return error_set(error, ENOMEM, "libcurl could not start a request");

    CURL *curl = transfer->curl;
    g_hash_table_insert(poster->transfers, curl, g_steal_pointer(&transfer));
    return 0;
}

void http_poster_wait(HttpPoster *poster, int wake_fd, int64_t timeout_ms) {
    struct curl_waitfd wake = {wake_fd, CURL_WAIT_POLLIN};
    int running;

    (void)curl_multi_poll(poster->multi, &wake, 1, (int)CLAMP(timeout_ms, 0, INT_MAX), NULL);
    (void)curl_multi_perform(poster->multi, &running);
}

bool http_poster_take(HttpPoster *poster, HttpOutcome *outcome) {
    curl_off_t pause_seconds = 0;
    long status = 0;
    int left;

    const CURLMsg *message = curl_multi_info_read(poster->multi, &left);
    if (!message)
        return false;

    CURL *curl = message->easy_handle;
    const Transfer *transfer = g_hash_table_lookup(poster->transfers, curl);
    curl_easy_getinfo(curl, CURLINFO_RESPONSE_CODE, &status);
    curl_easy_getinfo(curl, CURLINFO_RETRY_AFTER, &pause_seconds);
    *outcome = (HttpOutcome){
        .tag = transfer->tag,
        .status = status >= 200 ? (int)status : 0,
        .failure = curl_easy_strerror(message->data.result),
        .retry_after_ms = CLAMP(pause_seconds, 0, INT32_MAX) * 1000,
    };
    g_hash_table_remove(poster->transfers, curl);
    return true;
}
