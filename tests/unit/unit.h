#pragma once

/* cmocka, after the headers that it expects its user to include. */

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#include <cmocka.h>

#define assert_contains(text, part)                                 \
    do {                                                            \
        const char *text_ = (text);                                 \
        if (!strstr(text_, (part)))                                 \
            fail_msg("\"%s\" does not hold \"%s\"", text_, (part)); \
    } while (0)
