#pragma once

/* One signed request to the bucket, with its retries. */

#include "connection.h"
#include "credentials.h"
#include "document.h"

#define TOKEN_HEADER "x-amz-meta-landfall-write"

/* Where the bucket is, as the policy last said. Never changes, and is shared by reference. */
typedef struct {
    char *bucket;
    char *server; /* "scheme://host:port" */
    char *host;   /* the end of that */
    char *path;   /* of the bucket on the server, with no slash at the end */
    char *region;
    char *credential_name;
} Address;

typedef struct {
    const char *method;
    const char *key;        /* NULL for the bucket itself */
    const char *query;      /* as a Signing has it, or NULL */
    const char *headers[5]; /* likewise; any may be NULL */
    const Body *body;

    /* With a sink, these bytes are asked for, and a retry asks only for those still missing. */
    S3Sink sink;
    void *sink_data;
    int64_t offset;
    int64_t size;

    bool awaited; /* by a program or the scheduler, which is better served by a quick failure */
} S3Request;

typedef struct {
    int status;
    S3Object object; /* what the headers say; it has no key */
    int64_t server_time_ms;
    S3Document document;
} S3Answer;

/* Succeeds only if the server did. `answer` is to be cleared either way. */
int s3_request(S3Client *client, const S3Request *request, S3Answer *answer, GError **error);
void s3_answer_clear(S3Answer *answer);

const char *s3_client_bucket(const S3Client *client);

/* Words a refusal, and gives its errno: -EAGAIN if the same request may well succeed. */
int s3_answer_explain(const S3Answer *answer, const Address *address,
                      const Credentials *credentials, GError **error);

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(S3Answer, s3_answer_clear)
