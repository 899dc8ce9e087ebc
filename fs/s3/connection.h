#pragma once

/* One HTTP connection, kept open between exchanges. It belongs to one thread at a time. */

#include "s3.h"

typedef struct Connection Connection;

typedef struct {
    const char *text; /* or NULL for a range of a file */
    int fd;
    int64_t offset;
    int64_t size;
} Body;

typedef struct {
    const char *method;
    const char *url;
    const GPtrArray *headers;
    const Body *body; /* or NULL */
    long silence_seconds;
    int cancel_fd; /* ends the exchange once it is readable */

    /* Takes the body of an answer that has `sink_status`. Any other body goes to `answer`. */
    S3Sink sink;
    void *sink_data;
    long sink_status;
    GString *answer;
} Exchange;

/* NULL if libcurl cannot be set up. */
Connection *connection_new(void);
void connection_free(Connection *connection);

/*
 * The status of a whole answer. Otherwise -ETIMEDOUT for silence, -ECANCELED, what the sink
 * returned, or -ECONNRESET for any other failure.
 */
int connection_exchange(Connection *connection, const Exchange *exchange, GError **error);

/* A header of the last answer, or NULL. It lasts until the next call. */
const char *connection_header(Connection *connection, const char *name);

/* The time in such a header, or 0. */
int64_t connection_header_time_ms(Connection *connection, const char *name);
