/* Any text is safe to parse, and no name that a process gives itself changes what is read. */

#include "fuzz.h"
#include "landfall/util/process.h"

#define FIELDS                                                                                    \
    "S 41 7 7 0 -1 4194304 1 0 0 0 0 0 0 0 20 0 1 0 1234 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 17 0 0 0 " \
    "0 "                                                                                          \
    "0 0 0 0 0 0 0 0 0 9\n"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    g_autofree char *text = fuzz_text(data, size);
    g_autofree char *as_name = g_strdup_printf("42 (%s) " FIELDS, text);
    ProcessStatus status;

    (void)process_parse_status(text, &status);
    g_assert_true(process_parse_status(as_name, &status) == 0);
    g_assert_true(status.parent == 41 && status.start_ticks == 1234 && status.wait_status == 9);
    return 0;
}
