#include "landfall/util/text.h"

#include <stdbool.h>
#include <string.h>

char *text_escape(const char *text) {
    GString *escaped = g_string_sized_new(strlen(text));

    while (*text) {
        gunichar character = g_utf8_get_char_validated(text, -1);
        bool printable = g_unichar_validate(character) && !g_unichar_iscntrl(character);
        const char *next = printable ? g_utf8_next_char(text) : text + 1;

        if (printable)
            g_string_append_len(escaped, text, next - text);
        else if (*text == '\n')
            g_string_append(escaped, "\\n");
        else if (*text == '\t')
            g_string_append(escaped, "\\t");
        else
            g_string_append_printf(escaped, "\\x%02x", (unsigned char)*text);
        text = next;
    }
    return g_string_free(escaped, FALSE);
}

json_t *text_to_json(const char *text) {
    if (!text)
        return json_null();

    g_autofree char *valid = g_utf8_make_valid(text, -1);
    return json_string(valid);
}

void text_set_json_exact(json_t *object, const char *key, const char *text) {
    json_object_set_new(object, key, text_to_json(text));
    if (!text || g_utf8_validate(text, -1, NULL))
        return;

    g_autofree char *exact_key = g_strconcat(key, "_base64", NULL);
    g_autofree char *encoded = g_base64_encode((const guchar *)text, strlen(text));
    json_object_set_new(object, exact_key, json_string(encoded));
}

char *text_get_json_exact(const json_t *object, const char *key) {
    g_autofree char *exact_key = g_strconcat(key, "_base64", NULL);
    const char *encoded = json_string_value(json_object_get(object, exact_key));
    gsize length = 0;

    if (!encoded)
        return g_strdup(json_string_value(json_object_get(object, key)));

    g_autofree guchar *bytes = g_base64_decode(encoded, &length);
    return g_strndup((const char *)bytes, length);
}

json_t *text_list_to_json(const char *const *texts) {
    json_t *list = json_array();

    for (; *texts; texts++)
        json_array_append_new(list, text_to_json(*texts));
    return list;
}

char *text_from_json(const json_t *value) {
    const size_t flags = JSON_COMPACT | JSON_ENCODE_ANY;

    if (json_is_string(value))
        return g_strdup(json_string_value(value));

    /* With all 17 digits, 0.1 would be 0.10000000000000001. */
    for (int digits = 15; digits < 17; digits++) {
        g_autofree char *text = json_dumps(value, flags | JSON_REAL_PRECISION(digits));
        json_t *again = json_loads(text, JSON_DECODE_ANY, NULL);
        bool exact = json_equal(value, again);

        json_decref(again);
        if (exact)
            return g_steal_pointer(&text);
    }
    return json_dumps(value, flags);
}
