#include "landfall/util/error.h"

int error_format(GError **error, int code, gboolean explain, const char *format, ...) {
    int number = -error_code(code);
    va_list arguments;

    va_start(arguments, format);
    g_autofree char *message = g_strdup_vprintf(format, arguments);
    va_end(arguments);

    g_set_error(error, g_quark_from_static_string("landfall"), number, "%s%s%s", message,
                explain ? ": " : "", explain ? g_strerror(number) : "");
    return -number;
}

#ifdef __SANITIZE_THREAD__
/* GLib makes its lock for GError on first use, and shares it by an atomic that ThreadSanitizer
 * cannot see. Landfall has no GRWLock of its own, so this hides nothing else. */
__attribute__((visibility("default"))) const char *__tsan_default_suppressions(void);

const char *__tsan_default_suppressions(void) {
    return "race:^g_rw_lock_reader_lock$\n"
           "race:^g_rw_lock_reader_unlock$\n";
}
#endif
