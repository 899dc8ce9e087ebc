/* The input is a manifest, which is read under each name that has a reader of its own. */

#include "delivery/manifest.h"
#include "fuzz.h"

#define ROOT "/Volumes/c/s/v/in"

static gboolean check_confined(void *path, void *part, void *data) {
    g_autofree char *canonical = g_canonicalize_filename(path, "/");

    g_assert_true(g_str_has_prefix(path, ROOT "/") && g_str_equal(path, canonical));
    return FALSE;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    static const char *const names[] = {"SUMS", "m.json", "manifest-md5.txt", BAG_INFO};

    for (size_t i = 0; i < G_N_ELEMENTS(names); i++) {
        g_autoptr(Manifest) manifest = manifest_new(ROOT "/d/SUMS", ROOT, "/mnt");
        g_autoptr(GError) error = NULL;

        int r = manifest_parse(manifest, names[i], (const char *)data, size, &error);
        if (fuzz_succeeded(r, &error))
            g_tree_foreach(manifest->parts, check_confined, NULL);
    }
    return 0;
}
