#include "record-count.h"

#include <string.h>

#define ZLIB_CONST
#include <zlib.h>

#include "landfall/util/error.h"

typedef enum {
    FORMAT_UNKNOWN,
    FORMAT_TEXT,
    FORMAT_GZIP,
    FORMAT_PARQUET,
    FORMAT_OTHER,
} Format;

typedef enum {
    AT_FIELD_START,
    IN_FIELD,
    IN_QUOTES,
} Position;

struct RecordCounter {
    Format format;
    bool is_csv;
    Position position;
    bool line_has_text;
    int64_t lines;
    z_stream stream;
    int stream_status;
};

RecordCounter *record_counter_new(const char *name) {
    RecordCounter *counter = g_new0(RecordCounter, 1);
    g_autofree char *lower = g_ascii_strdown(name, -1);

    counter->is_csv = g_str_has_suffix(lower, ".csv") || g_str_has_suffix(lower, ".csv.gz");
    return counter;
}

void record_counter_free(RecordCounter *counter) {
    if (counter && counter->format == FORMAT_GZIP)
        (void)inflateEnd(&counter->stream);
    g_free(counter);
}

static Format format_detect(const uint8_t *bytes, size_t size) {
    static const struct {
        const char *magic;
        Format format;
    } formats[] = {
        {"\x1f\x8b", FORMAT_GZIP},    {"PAR1", FORMAT_PARQUET},  {"\x28\xb5\x2f\xfd", FORMAT_OTHER},
        {"PK\x03\x04", FORMAT_OTHER}, {"Obj\x01", FORMAT_OTHER}, {"BZh9", FORMAT_OTHER},
    };

    for (size_t i = 0; i < G_N_ELEMENTS(formats); i++)
        if (size >= strlen(formats[i].magic) &&
            memcmp(bytes, formats[i].magic, strlen(formats[i].magic)) == 0)
            return formats[i].format;
    return FORMAT_TEXT;
}

/* A quote opens only at the start of a field, or straight after one has closed, as in "a""b". */
static void count_lines(RecordCounter *counter, const uint8_t *bytes, size_t size) {
    for (size_t i = 0; i < size; i++) {
        uint8_t byte = bytes[i];

        if (byte == '\0') /* half of a character in UTF-16 */
            continue;
        if (counter->position == IN_QUOTES) {
            counter->position = byte == '"' ? AT_FIELD_START : IN_QUOTES;
        } else if (byte == '\n' || byte == '\r') {
            counter->lines += counter->line_has_text;
            counter->line_has_text = false;
            counter->position = AT_FIELD_START;
        } else {
            bool opens = counter->is_csv && byte == '"' && counter->position == AT_FIELD_START;
            bool separates = byte == ',' || byte == ';' || byte == '\t' || byte == '|';

            counter->line_has_text = true;
            counter->position = separates ? AT_FIELD_START : IN_FIELD;
            if (opens)
                counter->position = IN_QUOTES;
        }
    }
}

static void count_gzipped_lines(RecordCounter *counter, const uint8_t *bytes, size_t size) {
    z_stream *stream = &counter->stream;
    uint8_t text[16384];

    stream->next_in = bytes;
    stream->avail_in = size;
    while (stream->avail_in > 0 &&
           (counter->stream_status == Z_OK || counter->stream_status == Z_STREAM_END)) {
        /* Several gzip files, one after another, make one. */
        if (counter->stream_status == Z_STREAM_END)
            (void)inflateReset(stream);
        stream->next_out = text;
        stream->avail_out = sizeof(text);
        counter->stream_status = inflate(stream, Z_NO_FLUSH);
        count_lines(counter, text, sizeof(text) - stream->avail_out);
    }
}

void record_counter_add(RecordCounter *counter, const uint8_t *bytes, size_t size) {
    const int gzip_window = MAX_WBITS + 16;

    if (counter->format == FORMAT_UNKNOWN) {
        counter->format = format_detect(bytes, size);
        if (counter->format == FORMAT_GZIP)
            counter->stream_status = inflateInit2(&counter->stream, gzip_window);
    }
    if (counter->format == FORMAT_TEXT)
        count_lines(counter, bytes, size);
    else if (counter->format == FORMAT_GZIP)
        count_gzipped_lines(counter, bytes, size);
}

bool record_counter_saw_parquet(const RecordCounter *counter) {
    return counter->format == FORMAT_PARQUET;
}

int record_counter_finish(const RecordCounter *counter, int64_t *lines, GError **error) {
    if (counter->format == FORMAT_OTHER)
        return error_set(error, ENOTSUP,
                         "only text, gzip and Parquet can be counted (set count_records to false)");
    if (counter->format == FORMAT_GZIP && counter->stream_status != Z_STREAM_END)
        return error_set(error, EINVAL, "its gzip data is damaged or cut short");
    *lines = counter->lines + counter->line_has_text;
    return 0;
}
