#include "unit.h"

#include <glib.h>

#include "landfall/util/spelling.h"

static const char *const candidates[] = {
    "orders",
    "owner",
    "url",
    "zoë",
    "READ VOLUME",
    "WRITE VOLUME",
    "wait_after_last_change_seconds",
    NULL,
};

static void a_slip_finds_its_word(void **state) {
    static const char *const cases[][2] = {
        {"ordrs", "orders"},
        {"owners", "owner"},
        {"zoe", "zoë"},
        {"zo\xeb", "zoë"},
        {"ulr", "url"},
        {"write-volumes", "WRITE VOLUME"},
        {"read", "READ VOLUME"},
        {"waitAfterLastChangeSeconds", "wait_after_last_change_seconds"},
        {"wait_after", "wait_after_last_change_seconds"},
    };

    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++)
        assert_string_equal(spelling_nearest(cases[i][0], candidates), cases[i][1]);
}

static void an_unlike_word_finds_nothing(void **state) {
    g_autofree char *long_word = g_strnfill(100000, 'a');
    g_autofree char *advice = spelling_suggest("invoices", candidates, "declare it");

    assert_null(spelling_nearest("", candidates));
    assert_null(spelling_nearest("r", candidates));
    assert_null(spelling_nearest(long_word, candidates));
    assert_null(spelling_nearest("b", (const char *const[]){long_word, NULL}));
    assert_string_equal(advice, "declare it");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_slip_finds_its_word),
        cmocka_unit_test(an_unlike_word_finds_nothing),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
