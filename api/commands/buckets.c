/* The route that a bucket's notifications are sent to. */

#include "landfall/buckets.h"
#include "routes.h"

/* Any principal may send one: it is only a hint, and the answer tells nothing. */
static int route_notify(Request *request, GError **error) {
    int r = volumes_take_notification(request->daemon->volumes, request->body, error);

    return r < 0 ? r : request_reply(request, json_object());
}

const Route buckets_routes[] = {
    {"POST", API_PREFIX "s3/notifications", route_notify},
    {0},
};
