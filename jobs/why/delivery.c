/* Why the files of a job that takes whole deliveries are still waiting. */

#include <string.h>

#include "inquiry.h"
#include "landfall/deliveries.h"
#include "landfall/util/text.h"

#define MOST_DELIVERIES_READ 100
#define MOST_DELIVERIES_TOLD 5

/* A manifest may name files elsewhere, but its own folder is where they usually are. */
static bool delivery_concerns(const json_t *delivery, const char *path) {
    g_autofree char *announcer = text_get_json_exact(delivery, "path");

    return strncmp(announcer, path, strrchr(announcer, '/') + 1 - announcer) == 0;
}

int inquiry_explain_deliveries(Inquiry *inquiry, const JobCopy *job, const char *path,
                               unsigned *count, GError **error) {
    g_autoptr(json_t) deliveries = NULL;
    const json_t *delivery;
    size_t i;

    *count = 0;
    int r = scheduler_list_deliveries(inquiry->scheduler, job->record.id, 0, MOST_DELIVERIES_READ,
                                      &deliveries, error);
    if (r < 0)
        return r;

    json_array_foreach(deliveries, i, delivery) {
        const char *message = json_string_value(json_object_get(delivery, "message"));

        if ((!path || delivery_concerns(delivery, path)) && ++*count <= MOST_DELIVERIES_TOLD)
            inquiry_say(inquiry, job, "delivery", "The delivery of %s is %s: %s%s",
                        json_string_value(json_object_get(delivery, "path")),
                        json_string_value(json_object_get(delivery, "state")), message,
                        g_str_has_suffix(message, ".") ? "" : ".");
    }
    if (*count > MOST_DELIVERIES_TOLD)
        inquiry_say(inquiry, job, "delivery", "`landfall deliveries` lists the others.");
    return 0;
}

int inquiry_explain_shortfall(Inquiry *inquiry, const JobCopy *job, const char *path,
                              GError **error) {
    const DeliveryRules *rules = job->watch->delivery;
    unsigned count = 0;

    int r = inquiry_explain_deliveries(inquiry, job, path, &count, error);
    if (r >= 0 && count == 0 && job->record.trigger.pending > 0)
        inquiry_say(inquiry, job, "no_delivery",
                    "It runs only whole deliveries, and no %s that matches '%s' has come for %s.",
                    rules->by_marker ? "marker" : "manifest", glob_pattern(rules->pattern),
                    path ? "this file" : "those files");
    return r;
}
