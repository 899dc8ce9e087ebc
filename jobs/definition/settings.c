#include "settings.h"

#include <string.h>

#include "landfall/util/spelling.h"

void reading_warn(Reading *reading, Place place, const char *format, ...) {
    va_list arguments;

    va_start(arguments, format);
    g_autofree char *message = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    g_autofree char *where = place_describe(place);
    g_ptr_array_add(reading->warnings, g_strconcat(where, ": ", message, NULL));
}

char *reading_folder(const Reading *reading, const Value *value) {
    if (reading->folder)
        return g_strdup(reading->folder);

    g_autofree char *file = g_canonicalize_filename(value->place.file, NULL);
    return g_path_get_dirname(file);
}

int setting_read_choice(const Value *value, const char *const *choices, unsigned *index,
                        GError **error) {
    const char *text = NULL;

    int r = value_read_string(value, &text, error);
    if (r < 0 || !text)
        return r;

    for (unsigned i = 0; choices[i]; i++) {
        if (g_ascii_strcasecmp(text, choices[i]) == 0) {
            *index = i;
            return 0;
        }
    }
    g_autofree char *allowed = g_strjoinv(" or ", (char **)choices);
    return place_error(value->place, error, "%s cannot be '%s'; write %s", value->key, text,
                       allowed);
}

const char *setting_lenient_text(const Value *value) {
    const char *text = "";

    (void)value_read_string(value, &text, NULL);
    return text;
}

bool setting_is_set(const Value *value) {
    if (!value || value->kind == VALUE_NULL)
        return false;
    if (value->kind != VALUE_LIST && value->kind != VALUE_MAP) {
        int64_t zero;
        bool flag = true;

        (void)value_read_boolean(value, &flag, NULL);
        return *value->text && flag && value_read_integer(value, 0, 0, &zero, NULL) < 0;
    }

    for (size_t i = 0; i < value_count(value); i++)
        if (setting_is_set(value_at(value, i)))
            return true;
    return false;
}

int settings_check_spelling(const Value *map, const char *const *important,
                            const char *const *others, GError **error) {
    int r = value_expect_map(map, NULL, error);
    if (r < 0)
        return r;

    for (size_t i = 0; i < value_count(map); i++) {
        const Value *member = value_at(map, i);
        if (g_strv_contains(important, member->key) || g_strv_contains(others, member->key))
            continue;

        const char *nearest = spelling_nearest(member->key, important);
        if (nearest)
            return place_error(member->key_place, error, "unknown key '%s'; did you mean '%s'?",
                               member->key, nearest);
    }
    return 0;
}

int settings_refuse_strays(const Value *map, const char *const *keys, const char *home,
                           GError **error) {
    for (; *keys; keys++) {
        const Value *value = value_get(map, *keys);
        if (value)
            return place_error(value->key_place, error, "'%s' belongs under %s", *keys, home);
    }
    return 0;
}

int settings_check_support(Reading *reading, const Value *map, const Unsupported *unsupported,
                           GError **error) {
    for (; unsupported->key; unsupported++) {
        const Value *value = value_get(map, unsupported->key);
        if (!setting_is_set(value))
            continue;

        if (!unsupported->effect)
            return place_error(value->key_place, error,
                               "'%s' is not supported here, and ignoring it would change what "
                               "runs; take it out",
                               unsupported->key);
        reading_warn(reading, value->key_place, "'%s' is not supported: %s", unsupported->key,
                     unsupported->effect);
    }
    return 0;
}
