/* Why the files of a job that takes whole deliveries are still waiting. */

#include <string.h>

#include "delivery/deliveries.h"
#include "inquiry.h"
#include "landfall/control-table.h"
#include "landfall/util/text.h"

#define DELIVERIES_PER_PAGE 100
#define MOST_DELIVERIES_TOLD 5

/* A manifest may name files elsewhere, but its own folder is where they usually are. */
static bool delivery_concerns(const json_t *delivery, const char *path) {
    g_autofree char *announcer = text_get_json_exact(delivery, "path");

    return strncmp(announcer, path, strrchr(announcer, '/') + 1 - announcer) == 0;
}

int inquiry_find_delivery(Inquiry *inquiry, const JobCopy *job, const char *path,
                          int64_t *delivery_id, GError **error) {
    g_autoptr(GPtrArray) parts = NULL;

    *delivery_id = 0;
    int r = journal_read_parts_at(inquiry->journal, path, &parts, error);
    for (guint i = 0; r >= 0 && *delivery_id == 0 && i < parts->len; i++) {
        const Part *part = parts->pdata[i];
        g_autoptr(Delivery) delivery = NULL;

        r = journal_read_delivery(inquiry->journal, part->delivery_id, &delivery, error);
        if (delivery && delivery->job_id == job->record.id && delivery->run_id == 0)
            *delivery_id = delivery->id;
    }
    return r;
}

static void explain_delivery(Inquiry *inquiry, const JobCopy *job, const json_t *delivery) {
    const char *message = json_string_value(json_object_get(delivery, "message"));

    inquiry_say(inquiry, job, "delivery", "The delivery of %s is %s: %s%s",
                json_string_value(json_object_get(delivery, "path")),
                json_string_value(json_object_get(delivery, "state")), message,
                g_str_has_suffix(message, ".") ? "" : ".");
}

static int inquiry_list_deliveries(Inquiry *inquiry, const JobCopy *job, int64_t after_id,
                                   json_t **page, GError **error) {
    Scheduler *scheduler = inquiry->scheduler;
    MUTEX_GUARD(&scheduler->lock);

    if (!inquiry->hurried && after_id == 0)
        verification_await(scheduler);
    return deliveries_list(scheduler, job->record.id, after_id, DELIVERIES_PER_PAGE, page, error);
}

int inquiry_explain_deliveries(Inquiry *inquiry, const JobCopy *job, const char *path,
                               unsigned *count, GError **error) {
    int64_t naming_id = 0;
    int64_t after_id = 0;

    *count = 0;
    int r = path ? inquiry_find_delivery(inquiry, job, path, &naming_id, error) : 0;
    for (bool more = true; r >= 0 && more && *count <= MOST_DELIVERIES_TOLD;) {
        g_autoptr(json_t) page = NULL;
        const json_t *delivery;
        size_t i;

        r = inquiry_list_deliveries(inquiry, job, after_id, &page, error);
        more = json_array_size(page) == DELIVERIES_PER_PAGE;
        json_array_foreach(page, i, delivery) {
            after_id = json_integer_value(json_object_get(delivery, "delivery_id"));
            if ((!path || after_id == naming_id || delivery_concerns(delivery, path)) &&
                ++*count <= MOST_DELIVERIES_TOLD)
                explain_delivery(inquiry, job, delivery);
        }
    }
    if (*count > MOST_DELIVERIES_TOLD)
        inquiry_say(inquiry, job, "delivery", "`landfall deliveries` lists the others.");
    return r;
}

int inquiry_is_delivered(Inquiry *inquiry, const JobCopy *job, const char *path, bool *delivered,
                         GError **error) {
    int64_t delivery_id = 0;
    bool baseline = true;

    *delivered = false;
    if (!job->watch->delivery || job->watch->delivery->by_marker)
        return 0;

    int r = inquiry_find_delivery(inquiry, job, path, &delivery_id, error);
    if (r >= 0)
        r = journal_is_baseline(inquiry->journal, job->record.id, path, &baseline, error);
    *delivered = delivery_id != 0 || !baseline;
    return r;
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
