/* The input is a pattern, a line break and a path. */

#include "fuzz.h"
#include "landfall/util/glob.h"

static void check_escaped_path_matches_itself(const char *path) {
    g_autoptr(GString) pattern = g_string_new(NULL);
    g_autoptr(Glob) glob = NULL;

    for (const char *c = path; *c; c++) {
        if (g_ascii_ispunct(*c))
            g_string_append_c(pattern, '\\');
        g_string_append_c(pattern, *c);
    }
    if (glob_new(pattern->str, &glob, NULL) == 0)
        g_assert_true(glob_match(glob, path));
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    g_autofree char *text = fuzz_text(data, size);
    g_auto(GStrv) lines = g_strsplit(text, "\n", 2);
    g_autoptr(GError) error = NULL;
    g_autoptr(Glob) glob = NULL;

    if (g_strv_length(lines) < 2)
        return 0;
    if (fuzz_succeeded(glob_new(lines[0], &glob, &error), &error))
        (void)glob_match(glob, lines[1]);
    check_escaped_path_matches_itself(lines[1]);
    return 0;
}
