#include "unit.h"

#include "landfall/util/cleanup.h"
#include "landfall/util/clock.h"

static void only_a_manual_clock_stands_still(void **state) {
    g_autoptr(Clock) manual = clock_new_manual(5);
    g_autoptr(Clock) real = clock_new_real();
    int64_t before_ms = g_get_real_time() / 1000;
    int64_t now_ms = clock_now_ms(real);

    assert_in_range(now_ms, before_ms, g_get_real_time() / 1000);
    assert_true(clock_is_manual(manual) && !clock_is_manual(real));
    assert_int_equal(clock_now_ms(manual), 5);
    clock_set_ms(manual, 9);
    assert_int_equal(clock_now_ms(manual), 9);
}

static void a_wait_does_not_end_before_its_deadline(void **state) {
    pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
    pthread_cond_t condition = PTHREAD_COND_INITIALIZER;
    int64_t deadline_ms = monotonic_ms() + 5;
    MUTEX_GUARD(&mutex);

    while (condition_wait_until(&condition, &mutex, deadline_ms))
        continue;
    assert_true(monotonic_ms() >= deadline_ms);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(only_a_manual_clock_stands_still),
        cmocka_unit_test(a_wait_does_not_end_before_its_deadline),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
