#pragma once

/*
 * Posts JSON to other people's servers, many requests at a time, so that none waits for another.
 * It follows no redirect and keeps no reply's body. A poster belongs to one thread.
 */

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

typedef struct HttpPoster HttpPoster;

typedef struct {
    const char *url;
    const char *const *headers; /* "name: value", ending in NULL */
    const char *json;
    int64_t timeout_ms; /* for the whole exchange */
    void *tag;
} HttpPost;

typedef struct {
    void *tag;
    int status;             /* 0 if there was no answer */
    const char *failure;    /* why not; static, and so never quotes the url */
    int64_t retry_after_ms; /* 0 unless the server asked for a pause */
} HttpOutcome;

int http_poster_new(HttpPoster **poster, GError **error);

/* Abandons the requests that are under way. */
void http_poster_free(HttpPoster *poster);

/* Copies what it needs of `post`. */
int http_poster_start(HttpPoster *poster, const HttpPost *post, GError **error);

/* Works on the requests until one may have ended, `wake_fd` is readable or the time is up. */
void http_poster_wait(HttpPoster *poster, int wake_fd, int64_t timeout_ms);

/* Takes the outcome of a request that has ended. False if there is none. */
bool http_poster_take(HttpPoster *poster, HttpOutcome *outcome);

G_DEFINE_AUTOPTR_CLEANUP_FUNC(HttpPoster, http_poster_free)
