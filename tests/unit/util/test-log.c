#include "unit.h"

#include <sys/mman.h>

#include "landfall/util/cleanup.h"
#include "landfall/util/log.h"

static void a_message_is_one_line_stamped_by_the_clock(void **state) {
    g_autoptr(Clock) clock = clock_new_manual(1500);
    auto_fd int saved = dup(STDERR_FILENO);
    auto_fd int capture = memfd_create("log", MFD_CLOEXEC);
    char text[256] = {0};

    assert_int_equal(dup2(capture, STDERR_FILENO), STDERR_FILENO);
    log_set_clock(clock);
    log_debug("dropped");
    log_info("arrived: %s", "a\nb\xff");
    log_set_level(LOG_LEVEL_ERROR);
    log_warning("dropped");
    log_error("failed");
    log_set_clock(NULL);
    assert_int_equal(dup2(saved, STDERR_FILENO), STDERR_FILENO);

    assert_true(pread(capture, text, sizeof(text) - 1, 0) > 0);
    assert_string_equal(text, "1970-01-01T00:00:01Z arrived: a\\nb\\xff\n"
                              "1970-01-01T00:00:01Z error: failed\n");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_message_is_one_line_stamped_by_the_clock),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
