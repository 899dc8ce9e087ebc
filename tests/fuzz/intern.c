/*
 * Takes the place of GLib's function in the fuzz targets. GLib abandons an array on purpose with
 * every 2,048th string that it interns, and LeakSanitizer would blame the input at hand for it.
 */

#include <glib.h>

const char *g_intern_string(const char *string) {
    static GStringChunk *strings;

    if (!strings)
        strings = g_string_chunk_new(4096);
    return string ? g_string_chunk_insert_const(strings, string) : NULL;
}
