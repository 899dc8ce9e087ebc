/* The route that lists the deliveries that have not run. */

#include "landfall/deliveries.h"
#include "routes.h"

static int route_list_deliveries(Request *request, GError **error) {
    g_autoptr(json_t) deliveries = NULL;
    int64_t job_id = 0;
    Page page = {0};

    int r = access_read_page_of_job(request, &page, &job_id, error);
    if (r >= 0)
        r = scheduler_list_deliveries(request->daemon->scheduler, job_id, page.after_id, page.limit,
                                      &deliveries, error);
    if (r < 0)
        return r;

    json_t *shown = json_array();
    g_autoptr(json_t) own = access_filter_by_job(request, deliveries, "run_as");
    json_t *delivery;
    size_t i;

    /* Its sentence names files, which one who has lost the volume may not learn. */
    json_array_foreach(own, i, delivery) {
        if (access_sees_file(request, json_string_value(json_object_get(delivery, "path"))))
            json_array_append(shown, delivery);
    }

    const json_t *last = json_array_get(deliveries, page.limit - 1);
    return request_reply_page(request, "deliveries", shown, last != NULL,
                              json_integer_value(json_object_get(last, "delivery_id")));
}

const Route deliveries_routes[] = {
    {"GET", API_PREFIX "deliveries", route_list_deliveries},
    {0},
};
