#include <inttypes.h>

#include "delivery/manifest.h"
#include "delivery/record-count.h"
#include "landfall/util/error.h"
#include "unit.h"

#define ROOT "/Volumes/c/s/v/in"
#define MD5 "0123456789abcdef0123456789abcdef"
#define SHA1 MD5 "01234567"
#define SHA256 MD5 MD5

static gboolean part_print(void *path, void *value, void *text) {
    const Part *part = value;

    g_string_append(text, part->path + strlen(ROOT "/"));
    if (part->digests)
        g_string_append_printf(text, " %s", part->digests);
    if (part->size != NOT_GIVEN)
        g_string_append_printf(text, " size=%" PRId64, part->size);
    if (part->records != NOT_GIVEN)
        g_string_append_printf(text, " records=%" PRId64, part->records);
    g_string_append(text, part->optional ? "?;" : ";");
    return FALSE;
}

/* What a manifest in the folder `d` says, or its error. */
static char *parse(const char *name, const char *bytes, size_t size) {
    g_autofree char *path = g_strconcat(ROOT "/d/", name, NULL);
    g_autoptr(Manifest) manifest = manifest_new(path, ROOT, "/mnt");
    g_autoptr(GError) error = NULL;

    if (manifest_parse(manifest, name, bytes, size, &error) < 0)
        return g_strdup(error->message);

    GString *text = g_string_new(NULL);
    g_tree_foreach(manifest->parts, part_print, text);
    return g_string_free(text, FALSE);
}

static const struct {
    const char *name;
    const char *text;
    const char *parts;
} forms[] = {
    {"m", SHA256 "  a b\n" MD5 " *./c\n", "d/a b " SHA256 ";d/c " MD5 ";"},
    {"m", "0123456789ABCDEF0123456789ABCDEF  a", "d/a " MD5 ";"},
    {"m", MD5 " a\n" MD5 "\tb\n" MD5 "   c\n", "d/ c " MD5 ";d/a " MD5 ";d/b " MD5 ";"},
    {"m", "\\" MD5 "  a\\nb\\\\n\n" MD5 "  c\\n\n", "d/a\nb\\n " MD5 ";d/c\\n " MD5 ";"},
    {"m", "SHA256 (a (1) = b) = " SHA256 "\n", "d/a (1) = b " SHA256 ";"},
    {"m", "\\MD5 (a\\nb) = " MD5 "\n", "d/a\nb " MD5 ";"},
    {"m", "SHA2-256(a)= " SHA256 "\nSHA1(a)= " SHA1 "\n", "d/a " SHA1 " " SHA256 ";"},
    {"m", "# made today\n\n" MD5 "  a\n" MD5 "  ./a\n" MD5 "  m\n", "d/a " MD5 ";"},
    {"m", "[draft] é.csv\n  b \n\nx/../c\n../e/f\n", "d/[draft] é.csv;d/b;d/c;e/f;"},
    {"m", "/Volumes/C/s/v/in/a\ndbfs:" ROOT "/b\n/mnt/c/s/v/in/c\nfile://" ROOT "/e\n", "a;b;c;e;"},
    {"manifest-md5.txt", MD5 " \t data/50%25%0a%20\n", "d/data/50%\n%20 " MD5 ";"},
    {"m",
     "{\"entries\": [\n{\"url\": \"s3://b/u/day=1/a\", \"mandatory\": false},\n"
     "{\"url\": \"s3://b/u/day=1/b\", \"meta\": {\"content_length\": 5, \"record_count\": 0}}]}",
     "d/day=1/a?;d/day=1/b size=5 records=0;"},
    {"m", "{\"entries\": [{\"url\": \"s3://b/u/x1/a\"}, {\"url\": \"s3://b/u/x2/a\"}]}",
     "d/x1/a;d/x2/a;"},
    {"m",
     "{\"files\": [{\"fileName\": \"a\", \"Size\": \"7\", \"rows\": 2, \"MD5checksum\": \"" MD5
     "\"},\n{\"path\": \"x/b\", \"name\": \"b\", \"checksum\": \"SHA-1:" SHA1 "\", \"size\": null},"
     "{\"name\": \"c\", \"hash\": {\"algorithm\": \"md5\", \"value\": \"" MD5 "\"}}]}",
     "d/a " MD5 " size=7 records=2;d/c " MD5 ";d/x/b " SHA1 ";"},
    {"m", "[\"a\",\n \"b\"]", "d/a;d/b;"},
    {"m", "{\"files\": []}", ""},
};

static void test_each_form_is_read_however_it_was_saved(void **state) {
    static const char *const encodings[] = {"UTF-8", "UTF-16LE", "UTF-16BE", "UTF-32LE"};
    static const char *const line_ends[] = {"\n", "\r\n", "\r"};

    for (size_t i = 0; i < G_N_ELEMENTS(forms); i++) {
        for (size_t way = 0; way <= G_N_ELEMENTS(encodings) * G_N_ELEMENTS(line_ends); way++) {
            g_autoptr(GString) text = g_string_new(way > 0 ? "\ufeff" : "");
            gsize size = 0;

            g_string_append(text, forms[i].text);
            g_string_replace(text, "\n", line_ends[way % G_N_ELEMENTS(line_ends)], 0);
            g_autofree char *bytes =
                g_convert(text->str, -1, encodings[way % G_N_ELEMENTS(encodings)], "UTF-8", NULL,
                          &size, NULL);
            g_autofree char *parts = parse(forms[i].name, bytes, size);
            assert_string_equal(parts, forms[i].parts);
        }
    }
}

static void test_a_name_may_hold_any_bytes(void **state) {
    static const char text[] = MD5 "  caf\xe9\n";
    g_autofree char *parts = parse("m", text, strlen(text));

    assert_string_equal(parts, "d/caf\xe9 " MD5 ";");
}

static void test_a_fault_is_named_with_its_line(void **state) {
    static const char *const faults[][2] = {
        {"", "names no file"},
        {"# nothing\n", "names no file"},
        {"a\n" MD5 "  b\n", "line 1: expected a checksum"},
        {MD5 "  a\n0123", "line 2: expected a checksum"},
        {MD5 "0  a\n", "line 1: the checksum has 33 digits"},
        {"SHA256 (a) = " MD5, "not the length of SHA256"},
        {"BLAKE2b (a) = " SHA256 SHA256, "BLAKE2b checksums cannot be verified"},
        {MD5 "  a\nffffffffffffffffffffffffffffffff  ./a", "line 2: one file has two md5"},
        {MD5 "  \n", "not the name of a file"},
        {"a\nfolder/\n", "line 2: 'folder/' is not the name of a file"},
        {"../../a", "not below the watched folder"},
        {"..", "not below the watched folder"},
        {ROOT "2/a", "not below the watched folder"},
        {ROOT "/../a", "not below the watched folder"},
        {"/Volumes/c/s/other/in/a", "not below the watched folder"},
        {"/etc/passwd", "not below the watched folder"},
        {"[\"s3://one/a\", \"s3://two/a\"]", "not below the watched folder"},
        {"[\"s3://b/u/../../../a\", \"s3://b/u/c\"]", "not below the watched folder"},
        {"{\"files\": [\n\"a\",", "line 2:5: expected a JSON value"},
        {"// today\n[\"a\"]", "line 1:1: JSON has no comments"},
        {"```json\n[\"a\"]\n```", "line 1:1: a Markdown fence"},
        {"{\"file\": \"a\"}", "line 1:1: expected a list"},
        {"{\"files\": [{\"size\": 1}]}", "line 1:12: this entry needs"},
        {"[{\"name\": \"a\", \"size\": -1}]", "line 1:24:"},
        {"[{\"name\": \"a\", \"sha256\": \"3q2+7w==\"}]", "line 1:26: the checksum '3q2+7w=='"},
        {"[{\"name\": \"a\", \"size\": 1}, {\"name\": \"a\", \"size\": 2}]", "two sizes"},
    };

    for (size_t i = 0; i < G_N_ELEMENTS(faults); i++) {
        g_autofree char *message = parse("m", faults[i][0], strlen(faults[i][0]));
        assert_contains(message, faults[i][1]);
    }
}

static void test_the_limits_are_exact(void **state) {
    g_autoptr(GString) text = g_string_new(NULL);

    for (int i = 0; i <= MANIFEST_MOST_FILES; i++)
        g_string_append_printf(text, "%d\n", i);
    g_autofree char *too_many = parse("m", text->str, text->len);
    assert_contains(too_many, "line 250001: more than 250000 files");

    g_string_set_size(text, MANIFEST_MOST_BYTES + 1);
    memset(text->str + 2, ' ', text->len - 2);
    g_autofree char *too_large = parse("m", text->str, text->len);
    g_autofree char *largest = parse("m", text->str, text->len - 1);
    assert_contains(too_large, "16 MiB");
    assert_string_equal(largest, "d/0;");
}

/* In blocks of four bytes, so that most records span several. */
static int64_t count(const char *name, const char *bytes, size_t size) {
    g_autoptr(RecordCounter) counter = record_counter_new(name);
    int64_t lines = 0;

    for (size_t at = 0; at < size; at += 4)
        record_counter_add(counter, (const uint8_t *)bytes + at, MIN(4, size - at));
    int r = record_counter_finish(counter, &lines, NULL);
    return r < 0 ? r : lines;
}

#define COUNT(name, bytes) count(name, bytes, sizeof(bytes) - 1)

static void test_records_are_lines_that_are_not_empty(void **state) {
    assert_int_equal(COUNT("a", ""), 0);
    assert_int_equal(COUNT("a", "1\n2"), 2);
    assert_int_equal(COUNT("a", "1\r\n\r\n2\r\n\r\n"), 2);
    assert_int_equal(COUNT("a", "\xff\xfex\0\r\0\n\0y\0\r\0\n\0"), 2);
    assert_int_equal(COUNT("a.txt", "1,\"x\ny\"\n"), 2);
    assert_int_equal(COUNT("a.CSV", "1,\"x\n\"\"\ny\"\n2;\"\n\""), 2);
    assert_int_equal(COUNT("a.csv", "1,5\" disk\n2,3\" disk\n"), 2);
    assert_int_equal(COUNT("a", "PK\x03\x04\n"), -ENOTSUP);
    assert_int_equal(COUNT("a", "\xfd\x37zXZ\0\n"), -ENOTSUP);
}

static void test_records_are_the_same_in_every_encoding(void **state) {
    static const char *const encodings[] = {"UTF-8", "UTF-16LE", "UTF-16BE", "UTF-32LE",
                                            "UTF-32BE"};
    static const char marked[] =
        "\ufeff\"a\nb\",c\r\n\u010desky,\u4e0a\u4e0d\u0a05x\r\n\u2200,\u222c\n3,4\n";

    for (size_t i = 0; i < 2 * G_N_ELEMENTS(encodings); i++) {
        gsize size = 0;
        g_autofree char *bytes = g_convert(marked + i % 2 * strlen("\ufeff"), -1, encodings[i / 2],
                                           "UTF-8", NULL, &size, NULL);

        assert_int_equal(count("a.csv", bytes, size), 4);
    }
}

#define GZIPPED_LINE "\x1f\x8b\x08\0\0\0\0\0\0\x03\x4b\xe4\x02\0\x07\xa1\xea\xdd\x02\0\0\0"

static void test_gzip_is_counted_to_its_last_member(void **state) {
    assert_int_equal(COUNT("a", GZIPPED_LINE GZIPPED_LINE), 2);
    assert_int_equal(count("a", GZIPPED_LINE, sizeof(GZIPPED_LINE) - 2), -EINVAL);
}

static void test_a_parquet_footer_gives_its_rows_unless_it_is_cut_short(void **state) {
    /* The version, a schema of one element named "x", and 300 rows. */
    static const uint8_t footer[] = {0x15, 2, 0x19, 0x1c, 0x48, 1, 'x', 0, 0x16, 0xd8, 4};
    int64_t rows = 0;

    for (size_t size = 0; size < sizeof(footer); size++)
        assert_int_equal(parquet_read_rows(footer, size, &rows, NULL), -EINVAL);
    assert_int_equal(parquet_read_rows(footer, sizeof(footer), &rows, NULL), 0);
    assert_int_equal(rows, 300);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_each_form_is_read_however_it_was_saved),
        cmocka_unit_test(test_a_name_may_hold_any_bytes),
        cmocka_unit_test(test_a_fault_is_named_with_its_line),
        cmocka_unit_test(test_the_limits_are_exact),
        cmocka_unit_test(test_records_are_lines_that_are_not_empty),
        cmocka_unit_test(test_records_are_the_same_in_every_encoding),
        cmocka_unit_test(test_gzip_is_counted_to_its_last_member),
        cmocka_unit_test(test_a_parquet_footer_gives_its_rows_unless_it_is_cut_short),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
