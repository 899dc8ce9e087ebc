/* Just enough of Thrift's compact protocol to step over a Parquet schema to the row count. */

#include "landfall/util/error.h"
#include "record-count.h"

#define NUM_ROWS_FIELD 3
#define MOST_DEPTH 32

enum {
    TYPE_STOP,
    TYPE_TRUE,
    TYPE_FALSE,
    TYPE_BYTE,
    TYPE_I16,
    TYPE_I32,
    TYPE_I64,
    TYPE_DOUBLE,
    TYPE_BINARY,
    TYPE_LIST,
    TYPE_SET,
    TYPE_MAP, /* no part of a schema */
    TYPE_STRUCT,
};

/* Once it has failed, it reads only zeros, which end every loop. */
typedef struct {
    const uint8_t *next;
    size_t left;
    bool failed;
} Reader;

static void skip_bytes(Reader *reader, uint64_t count) {
    reader->failed = reader->failed || count > reader->left;
    if (!reader->failed) {
        reader->next += count;
        reader->left -= count;
    }
}

static unsigned read_byte(Reader *reader) {
    skip_bytes(reader, 1);
    return reader->failed ? 0 : reader->next[-1];
}

static uint64_t read_varint(Reader *reader) {
    uint64_t number = 0;

    for (unsigned shift = 0; shift < 64; shift += 7) {
        unsigned byte = read_byte(reader);

        number |= (uint64_t)(byte & 0x7f) << shift;
        if (byte < 0x80)
            return number;
    }
    reader->failed = true;
    return 0;
}

/* Returns the type of a structure's next field, and moves `id` on to its number. */
static unsigned read_field(Reader *reader, uint64_t *id) {
    unsigned header = read_byte(reader);

    if (header != TYPE_STOP)
        *id = header >> 4 ? *id + (header >> 4) : read_varint(reader) / 2;
    return header & 0xf;
}

static void skip_value(Reader *reader, unsigned type, unsigned depth) {
    uint64_t id = 0;

    if (depth > MOST_DEPTH || type == TYPE_STOP || type == TYPE_MAP || type > TYPE_STRUCT) {
        reader->failed = true;
    } else if (type == TYPE_BYTE || type == TYPE_DOUBLE) {
        skip_bytes(reader, type == TYPE_BYTE ? 1 : sizeof(double));
    } else if (type >= TYPE_I16 && type <= TYPE_I64) {
        (void)read_varint(reader);
    } else if (type == TYPE_BINARY) {
        skip_bytes(reader, read_varint(reader));
    } else if (type == TYPE_LIST || type == TYPE_SET) {
        unsigned header = read_byte(reader);
        uint64_t count = header >> 4 == 0xf ? read_varint(reader) : header >> 4;

        /* A boolean is part of a field's header, but takes a byte in a list. */
        for (; count > 0 && !reader->failed; count--)
            skip_value(reader, MAX(header & 0xf, TYPE_BYTE), depth + 1);
    } else if (type == TYPE_STRUCT) {
        for (unsigned field; (field = read_field(reader, &id)) != TYPE_STOP;)
            skip_value(reader, field, depth + 1);
    }
}

int parquet_read_rows(const uint8_t *footer, size_t size, int64_t *rows, GError **error) {
    Reader reader = {footer, size};
    uint64_t id = 0;
    unsigned type;

    while ((type = read_field(&reader, &id)) != TYPE_STOP && id != NUM_ROWS_FIELD)
        skip_value(&reader, type, 0);

    /* The lowest bit is the sign. */
    uint64_t number = read_varint(&reader);
    if (type != TYPE_I64 || reader.failed || number % 2 != 0)
        return error_set(error, EINVAL, "its Parquet footer is damaged or missing");
    *rows = (int64_t)(number / 2);
    return 0;
}
