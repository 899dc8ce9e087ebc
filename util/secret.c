#include "landfall/util/secret.h"

#include <glib.h>
#include <openssl/crypto.h>
#include <sys/random.h>
#include <unistd.h>

/* So that a scanner for leaked secrets can know one. */
#define PREFIX "landfall_"

char *secret_new(void) {
    unsigned char bytes[24];
    GString *secret = g_string_new(PREFIX);

    if (TEMP_FAILURE_RETRY(getrandom(bytes, sizeof(bytes), 0)) != sizeof(bytes))
        g_error("the kernel gives no random numbers");
    for (size_t i = 0; i < sizeof(bytes); i++)
        g_string_append_printf(secret, "%02x", bytes[i]);
    return g_string_free(secret, FALSE);
}

SecretHash secret_hash(const char *secret) {
    g_autofree char *hex = g_compute_checksum_for_string(G_CHECKSUM_SHA256, secret, -1);
    SecretHash hash = {0};

    g_strlcpy(hash.hex, hex, sizeof(hash.hex));
    return hash;
}

bool secret_hash_equal(const SecretHash *one, const SecretHash *other) {
    return CRYPTO_memcmp(one->hex, other->hex, sizeof(one->hex)) == 0;
}
