#pragma once

/*
 * Functions return zero or a negative errno. Where a person will read the failure, they also fill
 * a GError, whose code is that errno and whose message names the place, the cause and the fix.
 * Callers add context with g_prefix_error(). `error` may always be NULL.
 */

#include <errno.h>
#include <glib.h>

/* `code` is an errno of either sign. Both return it negative, for `return error_set(...)`. */
#define error_set(error, code, ...) error_code(error_format((error), (code), FALSE, __VA_ARGS__))

/* The same, with ": " and the system's text for `code` after the message. */
#define error_set_errno(error, code, ...) \
    error_code(error_format((error), (code), TRUE, __VA_ARGS__))

int error_format(GError **error, int code, gboolean explain, const char *format, ...)
    G_GNUC_PRINTF(4, 5);

/* Inline and never zero, so that the compiler and the analyser can follow a failing path. */
static inline int error_code(int code) {
    if (code < 0)
        return code;
    int negated = -code;
    return negated < 0 ? negated : -EIO;
}

/* The failure of the last system call, as a negative errno. */
static inline int error_from_errno(void) {
    return error_code(errno);
}
