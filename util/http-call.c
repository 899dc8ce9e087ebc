#include "landfall/util/http-call.h"

#include "landfall/util/curl-setup.h"

typedef struct {
    GString *body;
    size_t most_bytes;
} Gathering;

static size_t gather_body(const char *bytes, size_t size, size_t count, void *data) {
    const Gathering *gathering = data;
    size_t taken = MIN(size * count, gathering->most_bytes - gathering->body->len);

    g_string_append_len(gathering->body, bytes, taken);
    return taken;
}

static void call_configure(CURL *curl, const HttpCall *call) {
    curl_setup_for_remote(curl);
    curl_easy_setopt(curl, CURLOPT_URL, call->url);
    curl_easy_setopt(curl, CURLOPT_CUSTOMREQUEST, call->method);
    curl_easy_setopt(curl, CURLOPT_TIMEOUT_MS, (long)call->timeout_ms);
    curl_easy_setopt(curl, CURLOPT_WRITEFUNCTION, gather_body);
    /* Some servers want a length with every request that could have a body. */
    if (call->body || !g_str_equal(call->method, "GET"))
        curl_easy_setopt(curl, CURLOPT_POSTFIELDS, call->body ?: "");
    if (call->ca_file) {
        curl_easy_setopt(curl, CURLOPT_CAINFO, call->ca_file);
        curl_easy_setopt(curl, CURLOPT_CAPATH, NULL);
    }
}

static void call_perform(CURL *curl, const HttpCall *call, HttpAnswer *answer) {
    Gathering gathering = {answer->body, call->most_bytes};
    char detail[CURL_ERROR_SIZE] = "";
    curl_off_t pause_seconds = 0;
    long status = 0;

    call_configure(curl, call);
    curl_easy_setopt(curl, CURLOPT_WRITEDATA, &gathering);
    curl_easy_setopt(curl, CURLOPT_ERRORBUFFER, detail);
    CURLcode code = curl_easy_perform(curl);
    curl_easy_setopt(curl, CURLOPT_ERRORBUFFER, NULL);

    if (code != CURLE_OK && code != CURLE_WRITE_ERROR) {
        answer->failure = g_strdup(*detail ? detail : curl_easy_strerror(code));
        answer->hopeless = code == CURLE_PEER_FAILED_VERIFICATION ||
                           code == CURLE_SSL_CACERT_BADFILE || code == CURLE_URL_MALFORMAT;
        return;
    }
    curl_easy_getinfo(curl, CURLINFO_RESPONSE_CODE, &status);
    curl_easy_getinfo(curl, CURLINFO_RETRY_AFTER, &pause_seconds);
    answer->status = (int)status;
    answer->retry_after_ms = CLAMP(pause_seconds, 0, INT32_MAX) * 1000;
}

HttpAnswer http_call(const HttpCall *call) {
    HttpAnswer answer = {.body = g_string_new(NULL)};
    struct curl_slist *headers = curl_slist_append(NULL, "Expect:");
    CURL *curl = curl_easy_init();

    bool ready = curl && headers;
    for (const char *const *header = call->headers; ready && *header; header++)
        ready = curl_slist_append(headers, *header) != NULL;
    if (ready) {
        curl_easy_setopt(curl, CURLOPT_HTTPHEADER, headers);
        call_perform(curl, call, &answer);
    } else {
        answer.failure = g_strdup("libcurl could not be set up");
    }
    curl_easy_cleanup(curl);
    curl_slist_free_all(headers);
    return answer;
}

void http_answer_clear(HttpAnswer *answer) {
    g_clear_pointer(&answer->failure, g_free);
    if (answer->body)
        g_string_free(g_steal_pointer(&answer->body), TRUE);
}
