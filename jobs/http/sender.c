/*
 * The process of an http_task. It sends the request until it has an answer that trying again would
 * not change, writes what happens to the task's log, and leaves the reply as the task's values.
 */

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "http-task.h"
#include "landfall/util/cleanup.h"
#include "landfall/util/http-call.h"
#include "landfall/util/http-client.h"
#include "landfall/util/text.h"
#include "landfall/util/timestamp.h"

#define MOST_READ_BYTES (1 << 20)
#define MOST_LOGGED_BYTES (64 << 10)
#define MOST_QUOTED_CHARACTERS 200
#define MOST_VALUES 50
#define LONGEST_WAIT_MS 60000
#define LONGEST_ASKED_WAIT_MS 900000

typedef struct {
    HttpCall call;
    json_t *hidden; /* an array of the secrets */
    const char *key;
    int duplicate_status;
    json_int_t attempts;
    json_int_t first_wait_ms;
} Errand;

/* Also as JSON spells it, with its slashes escaped or not. */
static void text_hide(GString *text, const json_t *secret) {
    g_autofree char *quoted = json_dumps(secret, JSON_ENCODE_ANY);
    g_autoptr(GString) escaped = g_string_new_len(quoted + 1, strlen(quoted) - 2);

    g_string_replace(text, json_string_value(secret), "[secret]", 0);
    g_string_replace(text, escaped->str, "[secret]", 0);
    g_string_replace(escaped, "/", "\\/", 0);
    g_string_replace(text, escaped->str, "[secret]", 0);
}

/* A server may well repeat what it was sent. */
static char *answer_text(const Errand *errand, const HttpAnswer *answer) {
    g_autofree char *valid = g_utf8_make_valid(answer->body->str, answer->body->len);
    GString *text = g_string_new(valid);

    for (size_t i = 0; i < json_array_size(errand->hidden); i++)
        text_hide(text, json_array_get(errand->hidden, i));
    return g_strchomp(g_string_free(text, FALSE));
}

static void answer_log(const Errand *errand, const HttpAnswer *answer) {
    g_autofree char *text = answer_text(errand, answer);

    if (answer->status == 0) {
        printf("landfall: no answer: %s\n", answer->failure);
        return;
    }
    printf("landfall: the server answered %d\n", answer->status);
    if (*text)
        printf("%.*s\n", MOST_LOGGED_BYTES, text);
    if (strlen(text) > MOST_LOGGED_BYTES)
        printf("landfall: the reply goes on, beyond these %d KiB\n", MOST_LOGGED_BYTES >> 10);
}

static bool answer_may_change(const HttpAnswer *answer) {
    int status = answer->status;

    if (status == 0)
        return !answer->hopeless;
    return status == 408 || status == 429 || status == 500 || (status >= 502 && status <= 504);
}

/* Up to a fifth is taken off, so that the tasks that one outage hit do not come back in step. */
static int64_t errand_wait_ms(const Errand *errand, int attempt, const HttpAnswer *answer) {
    int64_t full_ms = MIN(errand->first_wait_ms << MIN(attempt - 1, 20), LONGEST_WAIT_MS);

    return MAX(full_ms - full_ms * g_random_int_range(0, 200) / 1000,
               MIN(answer->retry_after_ms, LONGEST_ASKED_WAIT_MS));
}

static HttpAnswer errand_send(const Errand *errand, int *attempts) {
    printf("landfall: %s %s, with the idempotency key %s\n", errand->call.method, errand->call.url,
           errand->key);

    for (*attempts = 1;; ++*attempts) {
        HttpAnswer answer = http_call(&errand->call);

        answer_log(errand, &answer);
        if (*attempts == errand->attempts || !answer_may_change(&answer))
            return answer;

        int64_t wait_ms = errand_wait_ms(errand, *attempts, &answer);
        http_answer_clear(&answer);
        printf("landfall: trying again in %s\n", duration_text(wait_ms).text);
        g_usleep(wait_ms * 1000);
    }
}

/* Takes `body`. The request has had its effect by now, so a failure here does not fail the task. */
static void daemon_tell(const char *route, json_t *body) {
    g_autoptr(json_t) owned = body;
    /* The state folder's path may be longer than a socket's address. */
    auto_fd int folder = open(g_getenv("LANDFALL_STATE") ?: "", O_PATH | O_CLOEXEC);
    g_autofree char *socket = g_strdup_printf("/proc/self/fd/%d/control.sock", folder);
    g_autofree char *url = g_strconcat("http://localhost/api/landfall/1/", route, NULL);
    g_autofree char *text = text_from_json(owned);
    g_auto(HttpResponse) response = {0};
    g_autoptr(HttpClient) client = NULL;
    g_autoptr(GError) error = NULL;

    if (http_client_new(socket, &client, &error) < 0 ||
        http_client_send(client, "POST", url, text, &response, &error) < 0)
        printf("landfall: a result was not kept: %s\n", error->message);
    else if (response.status != 200)
        printf("landfall: a result was not kept: %s\n", response.body->str);
}

static void report_success(const Errand *errand, const HttpAnswer *answer) {
    g_autofree char *text = answer_text(errand, answer);
    g_autoptr(json_t) reply = json_loads(text, 0, NULL);
    unsigned count = 0;
    const char *name;
    json_t *value;

    if (answer->status == errand->duplicate_status)
        printf("landfall: so an earlier request with this key has started the run\n");
    daemon_tell("task-values", json_pack("{ss si}", "key", "status", "value", answer->status));
    json_object_foreach(reply, name, value) {
        if (++count <= MOST_VALUES)
            daemon_tell("task-values", json_pack("{so sO}", "key", json_sprintf("reply.%s", name),
                                                 "value", value));
    }
}

static void report_failure(const Errand *errand, const HttpAnswer *answer, int attempts) {
    g_autofree char *text = answer_text(errand, answer);
    g_autofree char *start =
        g_utf8_substring(text, 0, MIN(g_utf8_strlen(text, -1), MOST_QUOTED_CHARACTERS));
    g_autofree char *quote = text_escape(start);
    g_autoptr(GString) message = g_string_new(NULL);

    if (attempts > 1)
        g_string_printf(message, "after %d attempts, ", attempts);
    if (answer->status == 0)
        g_string_append_printf(message, "there was no answer: %s", answer->failure);
    else
        g_string_append_printf(message, "the server answered %d", answer->status);
    if (answer->status / 100 == 3)
        g_string_append(message, ", and redirects are not followed; give the final url");
    else if (answer->status != 0 && *quote)
        g_string_append_printf(message, ": %s", quote);
    daemon_tell("task-output", json_pack("{so}", "error", text_to_json(message->str)));
}

static GStrv header_lines(json_t *headers) {
    g_autoptr(GStrvBuilder) lines = g_strv_builder_new();
    const char *name;
    json_t *text;

    json_object_foreach(headers, name, text) {
        const char *value = json_string_value(text) ?: "";
        g_autofree char *line = value[strspn(value, " ")] ? g_strconcat(name, ": ", value, NULL)
                                                          : g_strconcat(name, ";", NULL);
        g_strv_builder_add(lines, line);
    }
    return g_strv_builder_end(lines);
}

int http_sender_main(void) {
    g_autoptr(json_t) request = json_loads(g_getenv(HTTP_REQUEST_VARIABLE) ?: "", 0, NULL);
    Errand errand = {.call.most_bytes = MOST_READ_BYTES};
    json_int_t timeout_ms = 0;
    json_t *headers = NULL;
    int attempts = 0;

    if (json_unpack(request, "{ss ss so s?s so s?s ss si sI sI sI}", "method", &errand.call.method,
                    "url", &errand.call.url, "headers", &headers, "body", &errand.call.body,
                    "hidden", &errand.hidden, "ca_file", &errand.call.ca_file, "key", &errand.key,
                    "duplicate_status", &errand.duplicate_status, "attempts", &errand.attempts,
                    "timeout_ms", &timeout_ms, "first_wait_ms", &errand.first_wait_ms) < 0) {
        (void)fputs("landfall: " HTTP_SENDER_COMMAND " is for the daemon's own use\n", stderr);
        return 2;
    }

    g_auto(GStrv) lines = header_lines(headers);
    errand.call.headers = (const char *const *)lines;
    errand.call.timeout_ms = timeout_ms;
    errand.call.ca_file = errand.call.ca_file ?: g_getenv("CURL_CA_BUNDLE") ?: g_getenv("SSL_CERT_FILE");
    (void)setvbuf(stdout, NULL, _IOLBF, 0);

    g_auto(HttpAnswer) answer = errand_send(&errand, &attempts);
    if (answer.status / 100 == 2 || (answer.status && answer.status == errand.duplicate_status)) {
        report_success(&errand, &answer);
        return EXIT_SUCCESS;
    }
    report_failure(&errand, &answer, attempts);
    return EXIT_FAILURE;
}
