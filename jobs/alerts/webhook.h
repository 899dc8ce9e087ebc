#pragma once

/* An alert on the wire: its body in each format, and its Standard Webhooks signature. */

#include "landfall/policy.h"

/* Where and how to send, with the destination's variables looked up. */
typedef struct {
    const char *url;
    GBytes *key; /* NULL sends no signature */
} Endpoint;

/* The error says what the operator must set, and quotes no value. */
int endpoint_resolve(const Destination *destination, Endpoint *endpoint, GError **error);
void endpoint_clear(Endpoint *endpoint);

/* The base64 after "whsec_", or else the text's own bytes. NULL if that is empty or malformed. */
GBytes *webhook_key_parse(const char *secret);

/* The headers of one attempt. `time_s` must be the real time, which receivers compare it with. */
GStrv webhook_headers(const char *message_id, int64_t time_s, const char *body, GBytes *key);

/* `payload` is the JSON of FORMAT_WEBHOOK, from which the other formats are made. */
char *webhook_body(const char *payload, DestinationFormat format);

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Endpoint, endpoint_clear)
