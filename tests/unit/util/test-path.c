#include <fcntl.h>
#include <glib.h>
#include <stdlib.h>
#include <unistd.h>

#include "landfall/util/path.h"
#include "landfall/util/text.h"
#include "landfall/util/tree.h"
#include "unit.h"

static int enter_a_folder_with_symlinks(void **state) {
    g_autofree char *folder = g_dir_make_tmp(NULL, NULL);

    *state = realpath(folder, NULL);
    return !*state || chdir(*state) || g_mkdir_with_parents("a/b", 0700) ||
           symlink("a/b", "deep") || symlink("../../deep", "a/b/back") ||
           symlink(*state, "a/top") || symlink("loop", "loop") || symlink("nowhere", "dangling");
}

static int remove_the_folder(void **state) {
    g_autofree char *folder = *state;

    return chdir("/") || tree_remove(AT_FDCWD, folder);
}

static void resolving_follows_symlinks_as_the_kernel_does(void **state) {
    static const char *const cases[][2] = {
        {"a//./b/", "a/b"},          {"deep/..", "a"},
        {"deep/back/back", "a/b"},   {"a/top/deep/new/file", "a/b/new/file"},
        {"dangling/x", "nowhere/x"}, {"loop", "loop"},
    };

    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autofree char *resolved = path_resolve(cases[i][0]);
        g_autofree char *expected = g_build_filename(*state, cases[i][1], NULL);

        assert_string_equal(resolved, expected);
    }

    g_autofree char *root = path_resolve("/../..");
    assert_string_equal(root, "/");
}

static void a_path_enters_a_folder_by_any_of_its_steps(void **state) {
    g_autofree char *avoided = g_build_filename(*state, "a", NULL);

    assert_true(path_enters("a", avoided));
    assert_true(path_enters("deep/new", avoided));
    assert_true(path_enters("a/../loop", avoided));
    assert_false(path_enters("ab", avoided));
    assert_false(path_enters("loop", avoided));
    assert_false(path_enters("a", NULL));
}

static void an_absolute_path_keeps_its_symlinks(void **state) {
    g_autofree char *plain = path_absolute("./deep/x");
    g_autofree char *upwards = path_absolute("deep/../x");

    assert_string_equal(plain + strlen(*state), "/deep/x");
    assert_string_equal(upwards + strlen(*state), "/deep/../x");
}

static void within_goes_by_whole_names(void **state) {
    assert_true(path_is_within("/mnt", "/mnt"));
    assert_true(path_is_within("/mnt/a", "/mnt"));
    assert_true(path_is_within("/mnt", "/"));
    assert_false(path_is_within("/mnt2", "/mnt"));
    assert_false(path_is_within("/", "/mnt"));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(resolving_follows_symlinks_as_the_kernel_does),
        cmocka_unit_test(a_path_enters_a_folder_by_any_of_its_steps),
        cmocka_unit_test(an_absolute_path_keeps_its_symlinks),
        cmocka_unit_test(within_goes_by_whole_names),
    };

    return cmocka_run_group_tests(tests, enter_a_folder_with_symlinks, remove_the_folder);
}
