#pragma once

typedef enum {
    SECURABLE_METASTORE,
    SECURABLE_CATALOG,
    SECURABLE_SCHEMA,
    SECURABLE_VOLUME,
    SECURABLE_TABLE,
    SECURABLE_LOCATION,
} SecurableKind;

/* In lower case, as in "schema" or "external location". */
const char *securable_kind_name(SecurableKind kind);

/* Reads any case, with spaces or underscores. */
int securable_kind_parse(const char *text, SecurableKind *kind);
