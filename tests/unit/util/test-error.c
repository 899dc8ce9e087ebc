#include "unit.h"

#include "landfall/util/error.h"

static void a_code_of_either_sign_comes_back_negative(void **state) {
    g_autoptr(GError) plain = NULL;
    g_autoptr(GError) explained = NULL;

    assert_int_equal(error_set(&plain, EINVAL, "bad %s", "100%s"), -EINVAL);
    assert_int_equal(plain->code, EINVAL);
    assert_string_equal(plain->message, "bad 100%s");
    assert_int_equal(error_set_errno(&explained, -ENOENT, "f"), -ENOENT);
    assert_int_equal(explained->code, ENOENT);
    assert_string_equal(explained->message, "f: No such file or directory");
}

static void a_failure_never_becomes_a_success(void **state) {
    assert_int_equal(error_set(NULL, 0, "lost its errno"), -EIO);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_code_of_either_sign_comes_back_negative),
        cmocka_unit_test(a_failure_never_becomes_a_success),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
