/* A time or a duration that is accepted reads back the same from its own text. */

#include "fuzz.h"
#include "landfall/util/timestamp.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    g_autofree char *text = fuzz_text(data, size);
    g_autoptr(GError) error = NULL;
    int64_t ms = 0;
    int64_t again_ms = -1;

    if (fuzz_succeeded(timestamp_parse(text, &ms, &error), &error))
        g_assert_true(timestamp_parse(timestamp_text(ms).text, &again_ms, NULL) == 0 &&
                      again_ms == ms);
    if (fuzz_succeeded(duration_parse(text, &ms, &error), &error))
        g_assert_true(duration_parse(duration_text(ms).text, &again_ms, NULL) == 0 &&
                      again_ms == ms);
    return 0;
}
