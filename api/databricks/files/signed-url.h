#pragma once

/*
 * A URL that stands in for a token, for one method on one file, until it expires in real time. It
 * acts as the principal who asked for it, under the policy of the moment that it is used. The key
 * is only in memory, so none outlives the daemon.
 */

#include "files.h"

#define SIGNED_URL_PATH API_PREFIX "signed"

typedef struct {
    VolumePath path;
    int64_t expiry_ms;
    char *session; /* of a multipart upload, or NULL */
    int64_t part;
} Ticket;

void ticket_clear(Ticket *ticket);

/* From the parameters `path` and `expire_time`. */
int ticket_read_request(const Request *request, Ticket *ticket, GError **error);

/* {url, headers}, for the request's caller. */
json_t *ticket_issue(const Request *request, const char *method, const Ticket *ticket);

/* The request has had its reply, in the one form that makes clients ask for a new URL. */
#define TICKET_EXPIRED 1

/* Checks the request's URL, and makes the request's caller the principal that it names. */
int ticket_redeem(Request *request, const char *method, Ticket *ticket, GError **error);

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Ticket, ticket_clear)
