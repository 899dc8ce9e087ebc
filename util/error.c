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
