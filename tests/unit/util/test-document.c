#include "unit.h"

#include <glib/gstdio.h>
#include <sys/stat.h>

#include "landfall/util/cleanup.h"
#include "landfall/util/document.h"

static Value *parse_bytes(const char *name, const char *bytes, size_t size) {
    g_autoptr(GError) error = NULL;
    Value *root = NULL;

    if (document_parse(name, bytes, size, &root, &error) < 0)
        fail_msg("%s", error->message);
    return root;
}

static void assert_bytes_read_as(const char *name, const char *bytes, size_t size,
                                 const char *expected) {
    g_autoptr(Value) root = parse_bytes(name, bytes, size);
    g_autoptr(json_t) json = value_to_json(root);
    g_autofree char *text = json_dumps(json, JSON_ENCODE_ANY | JSON_COMPACT);

    assert_string_equal(g_strdelimit(text, "\"", '\''), expected);
}

/* `expected` is JSON with single quotes. */
static void assert_reads_as(const char *name, const char *text, const char *expected) {
    assert_bytes_read_as(name, text, strlen(text), expected);
}

static void assert_bytes_refused(const char *bytes, size_t size, const char *place,
                                 const char *cause) {
    g_autofree char *name = g_strndup(place, strcspn(place, ":"));
    g_autoptr(GError) error = NULL;
    g_autoptr(Value) root = NULL;

    if (document_parse(name, bytes, size, &root, &error) == 0)
        fail_msg("accepted: %.200s", bytes);
    assert_null(root);
    assert_contains(error->message, place);
    assert_contains(error->message, cause);
}

static void assert_refused(const char *text, const char *place, const char *cause) {
    assert_bytes_refused(text, strlen(text), place, cause);
}

static char *repeat(const char *before, const char *part, size_t times, const char *after) {
    GString *text = g_string_new(before);

    for (size_t i = 0; i < times; i++)
        g_string_append(text, part);
    return g_string_free(g_string_append(text, after), FALSE);
}

static void yaml_is_read(void **state) {
    static const char *const cases[][2] = {
        {"", "null"},
        {"# only a comment\n", "null"},
        {"[1, -2, +3, 1.5, 1e3, .5]", "[1,-2,3,1.5,1000.0,0.5]"},
        {"[true, False, null, ~, no, 1.2.3, 1e, 12:30]", "[true,false,null,null,'no','1.2.3','1e',"
                                                         "'12:30']"},
        {"['1', \"true\", !!str 2, !!int '3', '']", "['1','true','2',3,'']"},
        {"1: a\nnull: b\nc:", "{'1':'a','null':'b','c':null}"},
        {"a: |\n  x\n  y\n", "{'a':'x\\ny\\n'}"},
        {"---\na: 1\n---\n", "{'a':1}"},
        {"---\n# header\n---\na: 1\n...\n", "{'a':1}"},
        {"a: &x [1]\nb: *x", "{'a':[1],'b':[1]}"},
        {"&k a: *k", "{'a':'a'}"},
        {"- &x {a: 1, b: 2}\n- {<<: *x, a: 3}", "[{'a':1,'b':2},{'a':3,'b':2}]"},
        {"{<<: [{a: 1}, {a: 2, b: 2}]}", "{'a':1,'b':2}"},
        {"- {<<: &x {a: 1}}\n- *x", "[{'a':1},{'a':1}]"},
        {"'<<': 1", "{'<<':1}"},
        {"a: \u201cRaw\u201d files", "{'a':'\u201cRaw\u201d files'}"},
        {"a: '\u201cRaw\u201d'", "{'a':'\u201cRaw\u201d'}"},
    };

    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++)
        assert_reads_as("f.yaml", cases[i][0], cases[i][1]);
}

static void json_that_libyaml_refuses_is_read_under_any_name(void **state) {
    static const char *const names[] = {"f.json", "F.JSON", "f.yml", "f"};
    g_autofree char *long_key = repeat("{\"", "k", 5000, "\":1}");
    g_autofree char *expected = repeat("{'", "k", 5000, "':1}");

    for (size_t i = 0; i < G_N_ELEMENTS(names); i++) {
        assert_reads_as(names[i], "\t{\n\t\"a\"\n:\t[\"\\ud83d\\ude00\\/\",-1.5E+2,null,{}]}",
                        "{'a':['\U0001f600/',-150.0,null,{}]}");
        assert_reads_as(names[i], "[9007199254740993,true]", "[9007199254740993,true]");
        assert_reads_as(names[i], long_key, expected);
    }
}

static void values_know_their_places_in_characters(void **state) {
    static const char *const texts[] = {
        "{\r\n \"é\": 1, \"b\": [\r\n  007e0 ]}",
        "{\n \"é\": 1, \"b\": [\n  7.000 ]}",
    };

    for (size_t i = 0; i < G_N_ELEMENTS(texts); i++) {
        g_autoptr(Value) root = parse_bytes(i ? "f.json" : "f.yaml", texts[i], strlen(texts[i]));
        const Value *list = value_get(root, "b");

        assert_true(list->key_place.line == 2 && list->key_place.column == 10);
        assert_true(list->place.line == 2 && list->place.column == 15);
        assert_true(value_at(list, 0)->place.line == 3 && value_at(list, 0)->place.column == 3);
        assert_string_equal(value_at(list, 0)->text, i ? "7.000" : "007e0");
    }
}

static void mistakes_get_a_place_and_a_cause(void **state) {
    static const char *const cases[][3] = {
        {"a: 1\nb: 2\n'a': 3", "f.yaml:3:1:", "duplicate key 'a', first written at line 1, col"},
        {"a: 1\n---\nb: 2", "f.yaml:2:1:", "a second YAML document"},
        {"a:\n\tb: 1", "f.yaml:2:1:", "no tab in indentation"},
        {"a:\n  b: 1\n \tc: 1", "f.yaml:3:2:", "no tab in indentation"},
        {"a: \"x\\0y\"", "f.yaml:1:4:", "NUL"},
        {"a: x\ny\x01", "f.yaml:2:2:", "U+0001"},
        {"a: caf\xe9", "f.yaml:1:7:", "Latin-1"},
        {"a: [\u201cx, y\u201d]", "f.yaml:1:5:", "curly quotes"},
        {"a: \u2018x\u2019", "f.yaml:1:4:", "curly quotes"},
        {"a:\n\u00a0\u00a0b: 1", "f.yaml:2:1:", "no-break space"},
        {"a: *b", "f.yaml:1:4:", "no finished anchor &b"},
        {"a: &b [*b]", "f.yaml:1:8:", "no finished anchor &b"},
        {"a: [*.csv]", "f.yaml:1:6:", "starts with a symbol in quotes"},
        {"a: \"C:\\data\"", "f.yaml:1:7:", "backslashes in single quotes"},
        {"a: 'x\nb: 1\n", "f.yaml:3:1:", "from line 1; close the quote"},
        {"a: [1\nb: 2", "f.yaml:2:2:", "check the brackets"},
        {"a: b: c", "f.yaml:1:5:", "holds ': ' in quotes"},
        {"a: {{job.id}}", "f.yaml:1:5:", "a key cannot be a list or a map"},
        {"a: !include b", "f.yaml:1:4:", "tag '!include'"},
        {"\n```yaml\na: 1\n```", "f.yaml:2:1:", "Markdown fence"},
        {"%YAML 1.2\n%TAG !a! b\n---", "f.yaml:2:1:", "%TAG is not supported"},
        {"<<: 1", "f.yaml:1:1:", "<< takes a map"},
        {"{\"a\": 1,\n \"a\": 2}", "f.json:2:2:", "first written at line 1, column 2"},
        {"{\"a\": 1,\n}", "f.json:1:8:", "trailing comma"},
        {"[1,]", "f.json:1:3:", "trailing comma"},
        {"// note\n{}", "f.json:1:1:", "no comments"},
        {"[1 /* note */]", "f.json:1:4:", "no comments"},
        {"{'a': 1}", "f.json:1:2:", "single quotes"},
        {"{\u201ca\u201d: 1}", "f.json:1:2:", "curly quote"},
        {"{a: 1}", "f.json:1:2:", "a key in double quotes"},
        {"[1\n 2]", "f.json:2:2:", "expected ',' or ']'"},
        {"[True]", "f.json:1:2:", "a JSON value"},
        {"[\"C:\\data\"]", "f.json:1:2:", "backslash"},
        {"[\"\\ud83d\"]", "f.json:1:2:", "invalid Unicode"},
        {"[\"\\u0000\"]", "f.json:1:2:", "NUL"},
        {"[1e999]", "f.json:1:2:", "too large"},
        {"{\"a\": [", "f.json:1:8:", "cut short"},
        {"{}\n{}", "f.json:2:1:", "its one JSON value"},
    };

    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++)
        assert_refused(cases[i][0], cases[i][1], cases[i][2]);
    assert_bytes_refused("a: 1\n\0\0\0", 8, "f.yaml:2:1:", "NUL byte");
    assert_bytes_refused("\xff\xfe\x61\0\x61", 5, "f.yaml:1:1:", "UTF-16LE");
}

static void every_unicode_encoding_and_line_end_reads_alike(void **state) {
    static const char *const encodings[] = {"UTF-8", "UTF-16LE", "UTF-16BE", "UTF-32LE",
                                            "UTF-32BE"};
    static const char *const texts[][2] = {
        {"f.yaml", "\ufeffa: |\r\n  é\U0001f600\r\n"},
        {"f.yml", "\ufeffa: |\r  é\U0001f600\r"},
        {"f.json", "\ufeff{\r\n\"a\": \"é\U0001f600\\n\"}\r\n"},
    };

    for (size_t i = 0; i < G_N_ELEMENTS(encodings); i++) {
        for (size_t j = 0; j < G_N_ELEMENTS(texts); j++) {
            size_t size = 0;
            g_autofree char *bytes =
                g_convert(texts[j][1], -1, encodings[i], "UTF-8", NULL, &size, NULL);

            assert_bytes_read_as(texts[j][0], bytes, size, "{'a':'é\U0001f600\\n'}");
        }
    }
    assert_bytes_read_as("f.json", "[\0]\0", 4, "[]");
    assert_bytes_read_as("f.json", "\0[\0]", 4, "[]");
}

static void nesting_is_limited_also_through_aliases(void **state) {
    g_autofree char *open = repeat("", "[", DOCUMENT_MOST_DEPTH, "");
    g_autofree char *deepest = repeat(open, "]", DOCUMENT_MOST_DEPTH, "");
    g_autofree char *endless = repeat("", "[", 1000000, "");
    g_autofree char *aliased =
        g_strdup_printf("a: &a %.*s\nb: [*a]", 2 * DOCUMENT_MOST_DEPTH - 2, deepest + 1);

    assert_reads_as("f.json", deepest, deepest);
    assert_refused(endless, "f.json:1:101:", "more than 100 deep");
    assert_refused(endless, "f.yaml:1:101:", "more than 100 deep");
    assert_refused(aliased, "f.yaml:2:5:", "more than 100 deep");
}

static void alias_expansion_is_limited(void **state) {
    g_autoptr(GString) doubling = g_string_new("- &a0 x\n");
    g_autofree char *long_text = repeat("- &a ", "x", 1 << 20, "\n");
    g_autofree char *many_copies = repeat(long_text, "- *a\n", 100, "");

    for (int i = 1; i < 60; i++)
        g_string_append_printf(doubling, "- &a%d [*a%d, *a%d]\n", i, i - 1, i - 1);
    assert_refused(doubling->str, "f.yaml:19:", "more than 1000000 keys and values");
    assert_refused(many_copies, "f.yaml:", "more than 64 MiB");
}

static void a_large_map_loads_and_merges(void **state) {
    g_autoptr(GString) text = g_string_new(NULL);

    /* All these keys have one g_str_hash(). */
    for (int i = 0; i < 100000; i++) {
        for (int bit = 0; bit < 17; bit++)
            g_string_append(text, i >> bit & 1 ? "bA" : "ab");
        g_string_append_printf(text, ": %d\n", i);
    }
    g_autoptr(Value) base = parse_bytes("f.yaml", text->str, text->len);
    g_autoptr(Value) overlay = value_copy(base);
    value_merge(base, overlay);
    assert_int_equal(value_count(base), 100000);
    assert_string_equal(value_at(base, 99999)->text, "99999");
}

static void assert_load_fails(const char *path, int code, const char *cause) {
    g_autoptr(GError) error = NULL;
    Value *root = NULL;

    assert_int_equal(document_load(path, &root, &error), -code);
    assert_contains(error->message, path);
    assert_contains(error->message, cause);
}

static void only_a_regular_file_within_the_limit_loads(void **state) {
    g_autofree char *folder = g_dir_make_tmp(NULL, NULL);
    g_autofree char *path = g_build_filename(folder, "f.yaml", NULL);
    g_autoptr(Value) root = NULL;

    assert_load_fails(folder, EISDIR, "is a folder");
    assert_load_fails(path, ENOENT, "check the path");
    assert_int_equal(mkfifo(path, 0600), 0);
    assert_load_fails(path, EINVAL, "is a pipe");
    assert_int_equal(g_unlink(path), 0);

    assert_true(g_file_set_contents(path, "a: 1", -1, NULL));
    assert_int_equal(document_load(path, &root, NULL), 0);
    assert_string_equal(value_get(root, "a")->place.file, path);
    assert_int_equal(truncate(path, DOCUMENT_MOST_BYTES + 1), 0);
    assert_load_fails(path, EFBIG, "limit of 16 MiB");

    assert_int_equal(g_unlink(path), 0);
    assert_int_equal(g_rmdir(folder), 0);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(yaml_is_read),
        cmocka_unit_test(json_that_libyaml_refuses_is_read_under_any_name),
        cmocka_unit_test(values_know_their_places_in_characters),
        cmocka_unit_test(mistakes_get_a_place_and_a_cause),
        cmocka_unit_test(every_unicode_encoding_and_line_end_reads_alike),
        cmocka_unit_test(nesting_is_limited_also_through_aliases),
        cmocka_unit_test(alias_expansion_is_limited),
        cmocka_unit_test(a_large_map_loads_and_merges),
        cmocka_unit_test(only_a_regular_file_within_the_limit_loads),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
