#include "jobs-api.h"

#define USUAL_LIMIT 20

bool jobs_api_is_older(const Request *request) {
    return !g_str_equal(request_part(request, "version"), "2.2");
}

int jobs_api_read_listing(const Request *request, unsigned most, Listing *listing,
                          int64_t *before_id, GError **error) {
    int64_t limit = USUAL_LIMIT;

    *before_id = INT64_MAX;
    int r = request_read_number(request, "limit", &limit, error);
    listing->limit = limit == 0 ? most : MIN(limit, most);
    if (r >= 0)
        r = request_read_boolean(request, "expand_tasks", &listing->with_tasks, error);
    if (r < 0)
        return r;

    /* The SDKs send the first page's offset again with each token. */
    if (request_has(request, "page_token"))
        return request_read_number(request, "page_token", before_id, error);
    return request_read_number(request, "offset", &listing->offset, error);
}

int jobs_api_reply_list(const Request *request, const char *key, json_t *items, const char *id_key,
                        bool more) {
    const json_t *last = json_array_get(items, json_array_size(items) - 1);
    json_int_t last_id = json_integer_value(json_object_get(last, id_key));
    json_t *token = more && last ? json_sprintf("%" JSON_INTEGER_FORMAT, last_id) : NULL;

    return request_reply(request,
                         json_pack("{so so* so*}", key, items, "next_page_token", token, "has_more",
                                   jobs_api_is_older(request) ? json_boolean(token) : NULL));
}
