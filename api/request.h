#pragma once

/*
 * What a route sees of a request, and how it answers. A parameter may stand in the query or in a
 * JSON body, and a number or a boolean may be quoted, as Databricks' clients expect.
 */

#include "http-server.h"
#include "landfall/api.h"
#include "landfall/util/cleanup.h"
#include "landfall/util/error.h"

#define PAGE_MOST_ITEMS 1000

typedef struct {
    const ApiConfig *daemon;
    HttpExchange *exchange;
    Policy *policy;
    Caller caller;
    json_t *body; /* an object, or NULL */
} Request;

/* A part of a list whose items have growing ids. */
typedef struct {
    int64_t after_id;
    unsigned limit;
} Page;

void request_clear(Request *request);

/* Takes the policy in force, and finds out what the caller acts as under it. */
void request_identify(Request *request, uid_t uid, gid_t gid, pid_t process);

int request_parse_body(Request *request, const GString *text, GError **error);

/* These fail if the parameter is absent. */
int request_require_string(const Request *request, const char *name, const char **value,
                           GError **error);
int request_require_number(const Request *request, const char *name, int64_t *value,
                           GError **error);

/* These leave `value` alone if the parameter is absent. Numbers are whole, and never negative. */
bool request_has(const Request *request, const char *name);
int request_read_number(const Request *request, const char *name, int64_t *value, GError **error);
int request_read_boolean(const Request *request, const char *name, bool *value, GError **error);
int request_read_timeout(const Request *request, int64_t *timeout_ms, GError **error);

/* Reads `limit` and `page_token`. With no token, `page->after_id` stays as it is. */
int request_read_page(const Request *request, Page *page, GError **error);

/* The replies consume their JSON, and return 0 for `return request_reply(...)`. */
int request_reply(const Request *request, json_t *reply);

/* {`key`: `items`}, with a token for the page after `last_id` if there may be `more`. */
int request_reply_page(const Request *request, const char *key, json_t *items, bool more,
                       int64_t last_id);

/* An error in Databricks' shape. */
void request_refuse(const Request *request, unsigned status, const char *error_code,
                    const char *message);

/* The same, with the status and code that fit the error's errno. */
void request_fail(const Request *request, const GError *error);

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Request, request_clear)
