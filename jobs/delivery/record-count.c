#include "record-count.h"

#include <string.h>

#define ZLIB_CONST
#include <zlib.h>

#include "landfall/util/error.h"

#define BYTE_ORDER_MARK 0xfeff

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

typedef enum {
    ENCODING_BYTES, /* UTF-8, or any other in which ASCII's bytes mean nothing else */
    ENCODING_UTF16_LE,
    ENCODING_UTF16_BE,
} Encoding;

struct RecordCounter {
    Format format;
    bool is_csv;
    Encoding encoding;
    uint64_t offset; /* in the text */
    uint8_t previous;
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
        {"\xfd\x37zX", FORMAT_OTHER},
    };

    for (size_t i = 0; i < G_N_ELEMENTS(formats); i++)
        if (size >= strlen(formats[i].magic) &&
            memcmp(bytes, formats[i].magic, strlen(formats[i].magic)) == 0)
            return formats[i].format;
    return FORMAT_TEXT;
}

/* A quote opens only at the start of a field, or straight after one has closed, as in "a""b". */
static void count_character(RecordCounter *counter, gunichar character) {
    if (character == '\0' || character == BYTE_ORDER_MARK) /* UTF-32 passes for UTF-16 with zeros */
        return;
    if (counter->position == IN_QUOTES) {
        counter->position = character == '"' ? AT_FIELD_START : IN_QUOTES;
    } else if (character == '\n' || character == '\r') {
        counter->lines += counter->line_has_text;
        counter->line_has_text = false;
        counter->position = AT_FIELD_START;
    } else {
        bool opens = counter->is_csv && character == '"' && counter->position == AT_FIELD_START;
        bool separates =
            character == ',' || character == ';' || character == '\t' || character == '|';

        counter->line_has_text = true;
        counter->position = opens ? IN_QUOTES : separates ? AT_FIELD_START : IN_FIELD;
    }
}

/* By the byte order mark or, without one, by the zero of a first character that is ASCII. */
static Encoding encoding_detect(uint8_t first, uint8_t second) {
    if (first == 0 || (first == 0xfe && second == 0xff))
        return ENCODING_UTF16_BE;
    return second == 0 || (first == 0xff && second == 0xfe) ? ENCODING_UTF16_LE : ENCODING_BYTES;
}

/* In UTF-16, either half of a letter may look like a line break, as in U+010D. */
static void count_lines(RecordCounter *counter, const uint8_t *bytes, size_t size) {
    static const uint8_t utf8_mark[] = {0xef, 0xbb, 0xbf};

    for (size_t i = 0; i < size; counter->previous = bytes[i++]) {
        uint64_t at = counter->offset++;

        if (at == 1)
            counter->encoding = encoding_detect(counter->previous, bytes[i]);
        if (at == 1 && counter->encoding != ENCODING_BYTES) {
            /* The first byte has been taken for a whole character. */
            counter->position = AT_FIELD_START;
            counter->line_has_text = false;
        }

        if (counter->encoding == ENCODING_BYTES) {
            if (at >= sizeof(utf8_mark) || bytes[i] != utf8_mark[at])
                count_character(counter, bytes[i]);
        } else if (at % 2 == 1) {
            count_character(counter, counter->encoding == ENCODING_UTF16_LE
                                         ? bytes[i] << 8 | counter->previous
                                         : counter->previous << 8 | bytes[i]);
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
