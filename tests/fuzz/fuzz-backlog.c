/* Any bytes are safe to decode, and whatever decodes is the same after being written again. */

#include "backlog-entry.h"
#include "fuzz.h"

static GByteArray *encode(const GPtrArray *entries) {
    GByteArray *bytes = g_byte_array_new();

    for (guint i = 0; i < entries->len; i++)
        backlog_entry_encode(entries->pdata[i], bytes);
    return bytes;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    g_autoptr(GPtrArray) entries = backlog_entries_decode(data, size);
    if (!entries || entries->len == 0)
        return 0;

    g_autoptr(GByteArray) once = encode(entries);
    g_autoptr(GPtrArray) again = backlog_entries_decode(once->data, once->len);
    g_assert_nonnull(again);
    g_autoptr(GByteArray) twice = encode(again);
    g_assert_cmpuint(once->len, ==, size);
    g_assert_cmpmem(once->data, once->len, twice->data, twice->len);
    return 0;
}
