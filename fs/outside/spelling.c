#include "spelling.h"

#include "../temporary.h"

static Url location_url_of(const Location *location, const char *path) {
    const Url *top = &location->url;

    return (Url){top->scheme, g_strdup(top->bucket),
                 g_strconcat(top->path, *top->path ? "/" : "", path, NULL), url_join(top, path)};
}

const Placement *location_find_volume(const Policy *policy, const Location *location,
                                      const char *path, const char **below) {
    g_auto(Url) url = location_url_of(location, path);

    Governor governor = policy_govern(policy, &url);
    if (!governor.volume || !*governor.below)
        return NULL;
    *below = path + strlen(path) - strlen(governor.below);
    return governor.volume;
}

Event location_spell_file(const Policy *policy, const Location *location, const OutsideFile *file) {
    Event event = {.time_ms = file->changed_ns / 1000000, .size = file->version.size};
    g_auto(Url) url = location_url_of(location, file->path);

    Governor governor = policy_govern(policy, &url);
    if (!governor.volume || !*governor.below) {
        event.path = g_steal_pointer(&url.text);
        event.temporary_at = path_temporary_at(NULL, event.path, strlen(location->url.text) + 1);
        return event;
    }

    event.path = policy_spell_url(policy, &url);
    event.temporary_at =
        path_temporary_at(policy_volume_settings(policy, governor.volume->full_name), event.path,
                          strlen(event.path) - strlen(governor.below));
    return event;
}
