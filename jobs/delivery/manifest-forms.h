#pragma once

/* What the readers of the forms of manifest share. Their text has no NUL or BOM, and uses LF. */

#include "landfall/util/error.h"
#include "manifest.h"

#define HEX_DIGITS "0123456789abcdefABCDEF"

/* The readers of lines cut `text` up. */
int manifest_read_lines(Manifest *manifest, char *text, bool bag, GError **error);
int manifest_read_bag_info(Manifest *manifest, char *text, GError **error);
int manifest_read_json(Manifest *manifest, const char *text, GError **error);

/* Whether it is a url of some other storage, such as s3://bucket/key. */
bool name_is_remote(const char *name);

/* Adds a checksum in hex to those that `part` must have. `algorithm` is NULL if none is named. */
int part_expect_digest(Part *part, const char *algorithm, const char *hex, GError **error);

/* Adds the file `name`, with what `expected` says of it. A file may be named more than once. */
int manifest_add(Manifest *manifest, const char *name, const Part *expected, GError **error);
