#pragma once

/* AWS Signature Version 4. libcurl's own gets several of S3's requests wrong. */

#include <stdint.h>

#include "credentials.h"

#define PAYLOAD_UNSIGNED "UNSIGNED-PAYLOAD"

typedef struct {
    const char *method;
    const char *path;         /* encoded, as it is sent */
    const char *query;        /* encoded and sorted, each name with its "=" */
    const char *payload_hash; /* SHA-256 in hex, or PAYLOAD_UNSIGNED */
    const char *region;
    int64_t time_ms;
} Signing;

/* Adds the headers that sign a request to its `headers`: "name:value", with names in lower case. */
void signature_add(const Signing *signing, const Credentials *credentials, GPtrArray *headers);

/* Percent-encodes all but the unreserved characters and those in `kept`. Takes any bytes. */
char *signature_encode(const char *text, const char *kept);
