#pragma once

/* What every fuzz target needs. A target states its parser's promises with g_assert_true(). */

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>
#include <string.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

/* The input up to its first NUL, in a block of just that size, so that any overrun shows. */
static inline char *fuzz_text(const uint8_t *data, size_t size) {
    return size > 0 ? g_strndup((const char *)data, strnlen((const char *)data, size))
                    : g_strdup("");
}

/* A failure has a message, and a success has none. True for a success. */
static inline bool fuzz_succeeded(int result, GError **error) {
    g_assert_true(result <= 0 && (result < 0) == (*error != NULL));
    g_clear_error(error);
    return result == 0;
}
