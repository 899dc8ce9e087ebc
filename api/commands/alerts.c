/* The outbox and the metrics. A caller who is no admin sees those of the jobs that they may view.
 */

#include <string.h>

#include "routes.h"

static int route_list_alerts(Request *request, GError **error) {
    g_autoptr(json_t) alerts = NULL;
    Page page = {0};

    int r = request_read_page(request, &page, error);
    if (r >= 0)
        r = scheduler_list_alerts(request->daemon->scheduler, page.after_id, page.limit, &alerts,
                                  error);
    if (r < 0)
        return r;

    /* A payload may quote a task's log, and name files. */
    for (size_t i = 0; i < json_array_size(alerts); i++) {
        json_t *alert = json_array_get(alerts, i);

        if (!access_may_use(request, json_integer_value(json_object_get(alert, "job_id")),
                            json_string_value(json_object_get(alert, "run_as")),
                            USE_RUN | USE_FILES))
            json_object_set_new(alert, "payload", json_null());
    }

    const json_t *last = json_array_get(alerts, page.limit - 1);
    return request_reply_page(request, "alerts", access_filter_by_job(request, alerts, "run_as"),
                              last != NULL, json_integer_value(json_object_get(last, "seq")));
}

static int route_flush_alerts(Request *request, GError **error) {
    int64_t timeout_ms = 0;

    int r = request_read_timeout(request, &timeout_ms, error);
    if (r >= 0)
        r = scheduler_flush_alerts(request->daemon->scheduler, timeout_ms, error);
    return r < 0 ? r : request_reply(request, json_object());
}

static int route_metrics(Request *request, GError **error) {
    g_autofree char *text = NULL;

    int r = scheduler_metrics(request->daemon->scheduler, access_viewer(request), &text, error);
    if (r >= 0)
        http_exchange_reply(request->exchange, 200, "text/plain; version=0.0.4; charset=utf-8",
                            text, strlen(text));
    return r;
}

const Route alerts_routes[] = {
    {"GET", API_PREFIX "alerts", route_list_alerts},
    {"POST", API_PREFIX "alerts/flush", route_flush_alerts},
    {"GET", API_PREFIX "metrics", route_metrics},
    {"GET", "/metrics", route_metrics},
    {0},
};
