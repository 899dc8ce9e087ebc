#include "unit.h"

#include <errno.h>
#include <fnmatch.h>

#include "landfall/util/glob.h"

static void assert_match(const char *pattern, const char *path, bool expected) {
    g_autoptr(Glob) glob = NULL;

    assert_int_equal(glob_new(pattern, &glob, NULL), 0);
    assert_string_equal(glob_pattern(glob), pattern);
    if (glob_match(glob, path) != expected)
        fail_msg("%s should %smatch %s", pattern, expected ? "" : "not ", path);
}

static void patterns_match_what_they_should(void **state) {
    static const struct {
        const char *pattern;
        const char *matches[4];
        const char *misses[4];
    } cases[] = {
        {"*.csv", {"a.csv", ".csv", "\xff\n.csv"}, {"d/a.csv", "a.CSV", "a.csvx"}},
        {"./a", {"a"}, {"b"}},
        {"**/*.csv", {"a.csv", "d/e/a.csv"}, {"a.csv/b"}},
        {"**/a", {"a", "d/a"}, {"da"}},
        {"a/**", {"a", "a/b", "a/b/c"}, {"ab", "b/a/c"}},
        {"a/**/**/b", {"a/b", "a/x/y/b"}, {"ab", "a/xb", "ax/b"}},
        {"**", {"a", "a/b"}},
        {"?", {"a", "é", "\xff"}, {"", "ab", "/"}},
        {"[à-ü][!a]", {"éb"}, {"ab", "éa", "é/"}},
        {"[]a-]", {"]", "a", "-"}, {"b"}},
        {"*.{csv,json{,l}}", {"a.csv", "a.json", "a.jsonl"}, {"a.", "a.l"}},
        {"{**/a,b/c}", {"a", "x/a", "b/c"}, {"x/b/c"}},
        {"a,b}", {"a,b}"}, {"a"}},
        {"\\*\\{", {"*{"}, {"a{"}},
    };

    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        for (const char *const *path = cases[i].matches; *path; path++)
            assert_match(cases[i].pattern, *path, true);
        for (const char *const *path = cases[i].misses; *path; path++)
            assert_match(cases[i].pattern, *path, false);
    }
}

static void bad_patterns_get_a_cause(void **state) {
    g_autofree char *too_long = g_strnfill(1025, 'a');
    const char *const cases[][2] = {
        {"", "is empty"},           {"/a", "starts with a slash"}, {"a/", "ends in a slash"},
        {"[a", "[ with no ]"},      {"{a,b", "{ with no }"},       {"a\\", "ends in a backslash"},
        {"[z-a]", "backwards"},     {"**.csv", "** inside"},       {"a**", "** inside"},
        {"[[:digit:]]", "a class"}, {too_long, "at most 1024"},
    };

    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autoptr(GError) error = NULL;
        Glob *glob = NULL;

        assert_int_equal(glob_new(cases[i][0], &glob, &error), -EINVAL);
        assert_contains(error->message, cases[i][1]);
    }
}

/* A matcher that backtracks would not finish. */
static void many_stars_and_choices_do_not_multiply(void **state) {
    g_autofree char *path = g_strnfill(1000, 'a');
    g_autoptr(GString) pattern = g_string_new(NULL);

    for (int i = 0; i < 140; i++)
        g_string_append(pattern, "*{a,a}");
    assert_match(pattern->str, path, true);
    assert_match(g_string_append(pattern, "b")->str, path, false);
}

static void simple_patterns_agree_with_fnmatch(void **state) {
    static const char *const parts[] = {"a", "b", "/", "*a", "*/", "?", "[ab]", "[!a]"};
    g_autoptr(GRand) random = g_rand_new_with_seed(1);

    for (int round = 0; round < 20000; round++) {
        g_autoptr(GString) pattern = g_string_new("a");
        g_autoptr(GString) path = g_string_new("a");

        for (int i = g_rand_int_range(random, 0, 4); i > 0; i--)
            g_string_append(pattern, parts[g_rand_int_range(random, 0, G_N_ELEMENTS(parts))]);
        g_string_append(pattern, g_rand_boolean(random) ? "*" : "b");
        for (int i = g_rand_int_range(random, 0, 6); i > 0; i--)
            g_string_append(path, parts[g_rand_int_range(random, 0, 3)]);
        assert_match(pattern->str, path->str, fnmatch(pattern->str, path->str, FNM_PATHNAME) == 0);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(patterns_match_what_they_should),
        cmocka_unit_test(bad_patterns_get_a_cause),
        cmocka_unit_test(many_stars_and_choices_do_not_multiply),
        cmocka_unit_test(simple_patterns_agree_with_fnmatch),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
