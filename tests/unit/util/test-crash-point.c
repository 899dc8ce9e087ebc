#include "unit.h"

#include <signal.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#include "landfall/util/crash-point.h"

/* The wait status of a child that passes the point "publish" so many times. */
static int status_after(const char *setting, int passes) {
    pid_t child = fork();
    int status = -1;

    if (child == 0) {
        (void)setenv("LANDFALL_CRASH_AT", setting, 1);
        for (int i = 0; i < passes; i++)
            crash_point("publish");
        _exit(0);
    }
    assert_int_equal(waitpid(child, &status, 0), child);
    return status;
}

static void only_the_chosen_pass_of_the_chosen_point_kills(void **state) {
    assert_int_equal(status_after("publish", 1), SIGKILL);
    assert_int_equal(status_after("publish:3", 2), 0);
    assert_int_equal(status_after("publish:3", 3), SIGKILL);
    assert_int_equal(status_after("pub", 3), 0);
    assert_int_equal(status_after("", 3), 0);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(only_the_chosen_pass_of_the_chosen_point_kills),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
