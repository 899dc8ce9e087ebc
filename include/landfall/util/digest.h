#pragma once

/* Streamed checksums of files: MD5, SHA-1 and the SHA-2 family, each known by its length in hex. */

#include <glib.h>

#define DIGEST_SHA256_DIGITS 64

typedef struct Digest Digest;

/* Every such length, ending in 0. */
extern const size_t digest_lengths[];

/* Such as "sha256", or NULL if no algorithm gives so many digits. */
const char *digest_name(size_t digits);

/* The other way, in any case and with or without a hyphen. 0 for a name that is not known. */
size_t digest_digits(const char *name);

int digest_new(size_t digits, Digest **result, GError **error);
void digest_free(Digest *digest);

void digest_add(Digest *digest, const void *bytes, size_t size);

/* In lower-case hex. Call it once. */
char *digest_finish(Digest *digest);

G_DEFINE_AUTOPTR_CLEANUP_FUNC(Digest, digest_free)
