#pragma once

/* One request to someone else's server, with the caller waiting. It follows no redirect. */

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

typedef struct {
    const char *method;
    const char *url;
    const char *const *headers; /* "name: value", or "name;" for an empty one; ends in NULL */
    const char *body;           /* or NULL */
    const char *ca_file;        /* in place of the system's certificates, or NULL */
    int64_t timeout_ms;         /* for the whole exchange */
    size_t most_bytes;          /* of the reply's body; the rest is not read */
} HttpCall;

typedef struct {
    int status;             /* 0 if there was no whole answer */
    char *failure;          /* why not */
    bool hopeless;          /* trying again would not help with that, as with a wrong certificate */
    int64_t retry_after_ms; /* 0 unless the server asked for a pause */
    GString *body;
} HttpAnswer;

HttpAnswer http_call(const HttpCall *call);
void http_answer_clear(HttpAnswer *answer);

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(HttpAnswer, http_answer_clear)
