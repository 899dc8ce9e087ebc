#pragma once

/* Bearer tokens. They are random enough that a plain hash keeps a stored one safe. */

#include <stdbool.h>

typedef struct {
    char hex[65];
} SecretHash;

char *secret_new(void);

SecretHash secret_hash(const char *secret);

/* Takes the same time wherever they differ. */
bool secret_hash_equal(const SecretHash *one, const SecretHash *other);
