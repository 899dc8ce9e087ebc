/* Why a file in an external location may not have been noticed yet. */

#include "inquiry.h"
#include "landfall/locations.h"
#include "landfall/util/timestamp.h"

static void explain_discovery(Inquiry *inquiry, const JobCopy *job, const Location *location,
                              const json_t *report) {
    const char *problem = json_string_value(json_object_get(report, "problem"));
    const char *discovery = json_string_value(json_object_get(report, "discovery"));
    int64_t listed_ms = json_integer_value(json_object_get(report, "last_listing_time"));

    if (problem)
        inquiry_say(inquiry, job, "location_problem", "The external location %s has a problem: %s.",
                    location->name, problem);
    if (g_str_equal(discovery, "listing") && listed_ms > 0)
        inquiry_say(inquiry, job, "listing",
                    "The external location %s has no file events. It is listed every %s, and last "
                    "was at %s.",
                    location->name, duration_text(location->poll_seconds * 1000).text,
                    timestamp_text(listed_ms).text);
}

void inquiry_explain_location(Inquiry *inquiry, const JobCopy *job, const char *path) {
    const SchedulerConfig *config = &inquiry->scheduler->config;
    g_autoptr(Policy) policy = authority_policy(config->authority);
    const Location *location = policy_location_holding(policy, path);
    const json_t *report;
    size_t i;

    if (!location || !config->locations.data)
        return;
    g_autoptr(json_t) reports = config->locations.describe(config->locations.data);
    json_array_foreach(reports, i, report) {
        if (g_str_equal(json_string_value(json_object_get(report, "name")), location->name))
            explain_discovery(inquiry, job, location, report);
    }
}
