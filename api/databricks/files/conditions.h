#pragma once

/* HTTP's conditional and range requests (RFC 9110, 13 and 14), as pure functions. */

#include <stdbool.h>
#include <stdint.h>
#include <sys/stat.h>

typedef struct {
    char text[64];
} HeaderText;

HeaderText file_etag(const struct stat *file);
HeaderText file_last_modified(const struct stat *file);

/* The request's headers; NULL where it has none. */
typedef struct {
    const char *if_match;
    const char *if_none_match;
    const char *if_modified_since;
    const char *if_unmodified_since;
    const char *if_range;
    const char *range;
} Conditions;

typedef struct {
    unsigned status; /* 200, 206, 304, 412 or 416 */
    uint64_t offset; /* of what a 200 or a 206 holds */
    uint64_t size;
} Selection;

/* A range that cannot be read is 416, and not ignored: clients do not check that they got a 206. */
Selection conditions_select(const Conditions *conditions, const struct stat *file);
