#pragma once

/* What the routes of Databricks' Jobs API share. */

#include "landfall/stored-jobs.h"
#include "routes.h"

#define JOBS_API "/api/{version=2.0|2.1|2.2}/jobs/"

bool jobs_api_is_older(const Request *request);

/* `before_id` is where the page token says to go on, or else above every id. */
int jobs_api_read_listing(const Request *request, unsigned most, Listing *listing,
                          int64_t *before_id, GError **error);

/* Takes `items`, whose member `id_key` makes the token for the next page. */
int jobs_api_reply_list(const Request *request, const char *key, json_t *items, const char *id_key,
                        bool more);
