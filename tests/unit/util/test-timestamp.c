#include "unit.h"

#include <errno.h>

#include "landfall/util/timestamp.h"

#define NEW_YEAR_MS INT64_C(1767225600000)

static void times_are_read_in_any_zone_and_written_in_utc(void **state) {
    static const char *const cases[][2] = {
        {"1970-01-01T00:00:00Z", "1970-01-01T00:00:00Z"},
        {"2026-01-01t05:30:00+05:30", "2026-01-01T00:00:00Z"},
        {"2025-12-31 16:00:00.25-08:00", "2026-01-01T00:00:00.250Z"},
        {"9999-12-31T23:59:59.999999z", "9999-12-31T23:59:59.999Z"},
    };

    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        int64_t time_ms = -1;

        assert_int_equal(timestamp_parse(cases[i][0], &time_ms, NULL), 0);
        assert_string_equal(timestamp_text(time_ms).text, cases[i][1]);
    }
    assert_string_equal(timestamp_text(NEW_YEAR_MS).text, "2026-01-01T00:00:00Z");
}

static void every_millisecond_reads_back(void **state) {
    for (int64_t time_ms = NEW_YEAR_MS; time_ms < NEW_YEAR_MS + 60000; time_ms += 7) {
        int64_t again_ms = 0;

        assert_int_equal(timestamp_parse(timestamp_text(time_ms).text, &again_ms, NULL), 0);
        assert_int_equal(again_ms, time_ms);
    }
}

static void other_times_are_refused(void **state) {
    static const char *const cases[] = {
        "",
        "2026-01-01",
        "2026-01-01T00:00:00",
        "2026-02-30T00:00:00Z",
        "1970-01-01T00:00:00+01:00",
        "9999-12-31T23:59:59-01:00",
        "\xff",
    };

    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        int64_t time_ms = 0;

        assert_int_equal(timestamp_parse(cases[i], &time_ms, NULL), -EINVAL);
    }
}

static void durations_are_read_and_written(void **state) {
    static const struct {
        const char *text;
        int64_t ms;
        const char *written;
    } cases[] = {
        {"0", 0, "0s"},
        {"90", 90000, "1m30s"},
        {"250ms", 250, "250ms"},
        {"15m", 900000, "15m"},
        {"1h30m", 5400000, "1h30m"},
        {"25h1ms", 90000001, "1d1h1ms"},
        {"36500d", INT64_C(3153600000000), "36500d"},
    };

    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        int64_t duration_ms = -1;

        assert_int_equal(duration_parse(cases[i].text, &duration_ms, NULL), 0);
        assert_int_equal(duration_ms, cases[i].ms);
        assert_string_equal(duration_text(duration_ms).text, cases[i].written);
    }
}

static void other_durations_are_refused(void **state) {
    static const char *const cases[] = {"", "s", "-5", "+5s", "1.5h", "5 m", "1h30", "3w"};
    int64_t duration_ms = 0;

    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++)
        assert_int_equal(duration_parse(cases[i], &duration_ms, NULL), -EINVAL);
    assert_int_equal(duration_parse("36500d1ms", &duration_ms, NULL), -ERANGE);
    assert_int_equal(duration_parse("99999999999999999999999", &duration_ms, NULL), -ERANGE);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(times_are_read_in_any_zone_and_written_in_utc),
        cmocka_unit_test(every_millisecond_reads_back),
        cmocka_unit_test(other_times_are_refused),
        cmocka_unit_test(durations_are_read_and_written),
        cmocka_unit_test(other_durations_are_refused),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
