#include <fcntl.h>
#include <glib.h>
#include <unistd.h>

#include "landfall/util/tree.h"
#include "unit.h"

static void a_tree_goes_and_what_its_symlinks_point_to_stays(void **state) {
    g_autofree char *folder = g_dir_make_tmp(NULL, NULL);

    assert_int_equal(chdir(folder), 0);
    assert_int_equal(g_mkdir_with_parents("tree/a/b", 0700), 0);
    assert_int_equal(g_mkdir_with_parents("kept/inner", 0700), 0);
    assert_true(g_file_set_contents("tree/a/file", "x", -1, NULL));
    assert_int_equal(symlink("../kept", "tree/link"), 0);

    assert_int_equal(tree_remove(AT_FDCWD, "tree"), 0);
    assert_int_equal(access("tree", F_OK), -1);
    assert_int_equal(access("kept/inner", F_OK), 0);
    assert_int_equal(tree_remove(AT_FDCWD, "tree"), 0);
    assert_int_equal(tree_remove(AT_FDCWD, folder), 0);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_tree_goes_and_what_its_symlinks_point_to_stays),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
