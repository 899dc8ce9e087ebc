/* Any bytes load or are refused with a place, and JSON reads as jansson itself reads it. */

#include "fuzz.h"
#include "landfall/util/cleanup.h"
#include "landfall/util/document.h"

static Value *parse(const char *name, const char *bytes, size_t size) {
    g_autoptr(GError) error = NULL;
    Value *root = NULL;

    int r = document_parse(name, bytes, size, &root, &error);
    if (r < 0) {
        g_assert_true(g_str_has_prefix(error->message, name));
        g_assert_true(g_utf8_validate(error->message, -1, NULL));
    }
    return fuzz_succeeded(r, &error) ? root : NULL;
}

static void read_every_way(const Value *value) {
    g_autoptr(GError) error = NULL;
    int64_t number = 0;
    bool flag = false;

    g_assert_true(value->place.line > 0 && value->place.column > 0);
    fuzz_succeeded(value_read_integer(value, INT64_MIN, INT64_MAX, &number, &error), &error);
    fuzz_succeeded(value_read_boolean(value, &flag, &error), &error);
    for (size_t i = 0; i < value_count(value); i++)
        read_every_way(value_at(value, i));
}

static void check_yaml(const char *bytes, size_t size) {
    g_autoptr(Value) root = parse("input.yaml", bytes, size);
    if (!root)
        return;

    read_every_way(root);
    g_autoptr(Value) merged = value_copy(root);
    value_merge(merged, root);

    g_autoptr(json_t) json = value_to_json(root);
    g_autofree char *dumped = json_dumps(json, JSON_ENCODE_ANY | JSON_ENSURE_ASCII);
    g_autoptr(Value) again = parse("again.json", dumped, strlen(dumped));
    g_autoptr(json_t) json_again = value_to_json(again);
    g_assert_true(json_equal(json, json_again) || strlen(dumped) > DOCUMENT_MOST_BYTES);
}

static void check_json(const char *bytes, size_t size) {
    g_autoptr(json_t) expected =
        json_loadb(bytes, size, JSON_DECODE_ANY | JSON_REJECT_DUPLICATES, NULL);
    g_autoptr(Value) root = parse("input.json", bytes, size);
    g_autoptr(json_t) actual = value_to_json(root);

    /* jansson nests deeper, and overlooks a NUL after a number. */
    bool comparable = size < 2 * DOCUMENT_MOST_DEPTH && !memchr(bytes, '\0', size);
    if (expected && (root || comparable))
        g_assert_true(root && json_equal(expected, actual));
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    check_yaml((const char *)data, size);
    check_json((const char *)data, size);
    return 0;
}
