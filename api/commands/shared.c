#include "shared.h"

int command_read_path(const Request *request, VolumePath *path, GError **error) {
    const char *text = NULL;

    int r = request_require_string(request, "path", &text, error);
    if (r >= 0)
        r = volume_path_parse(text, request->daemon->mountpoint, path, error);
    if (r >= 0 && !path->volume)
        return error_set(error, EINVAL,
                         "%s is above the volumes; name one, as in " VOLUMES_ROOT
                         "/CATALOG/SCHEMA/VOLUME",
                         text);
    return r;
}

int command_read_parameters(const Request *request, const json_t **parameters, GError **error) {
    json_t *given = request_member(request, "job_parameters");
    const char *name;
    json_t *value;

    if (given && !json_is_object(given))
        return error_set(error, EINVAL, "'job_parameters' must be an object of strings");
    json_object_foreach(given, name, value) {
        if (!json_is_string(value))
            return error_set(error, EINVAL, "the job parameter '%s' must be a string", name);
    }
    *parameters = given;
    return 0;
}

int command_reply_files(const Request *request, const Page *page, const GPtrArray *events) {
    const Event *last = events->len == page->limit ? events->pdata[events->len - 1] : NULL;

    return request_reply_page(request, "files", access_filter_events(request, events), last != NULL,
                              last ? last->seq : 0);
}
