#include "signature.h"

#include <openssl/evp.h>
#include <openssl/hmac.h>
#include <openssl/sha.h>
#include <string.h>

#define ALGORITHM "AWS4-HMAC-SHA256"

typedef struct {
    unsigned char bytes[SHA256_DIGEST_LENGTH];
} Hash;

char *signature_encode(const char *text, const char *kept) {
    return g_uri_escape_string(text, kept, FALSE);
}

static Hash hmac(const void *key, size_t key_size, const char *text) {
    Hash hash = {0};

    (void)HMAC(EVP_sha256(), key, (int)key_size, (const unsigned char *)text, strlen(text),
               hash.bytes, NULL);
    return hash;
}

static void append_hex(GString *text, Hash hash) {
    for (size_t i = 0; i < sizeof(hash.bytes); i++)
        g_string_append_printf(text, "%02x", hash.bytes[i]);
}

/* The key is the secret, passed through each part of the scope in turn. */
static Hash sign(const char *secret, const char *scope, const char *text) {
    g_autofree char *first_key = g_strconcat("AWS4", secret, NULL);
    g_auto(GStrv) parts = g_strsplit(scope, "/", -1);
    Hash key = hmac(first_key, strlen(first_key), parts[0]);

    for (char **part = parts + 1; *part; part++)
        key = hmac(key.bytes, sizeof(key.bytes), *part);
    return hmac(key.bytes, sizeof(key.bytes), text);
}

/* By name alone, so that a name comes before the longer ones that start with it. */
static gint header_compare(gconstpointer a, gconstpointer b) {
    const char *first = *(char *const *)a;
    const char *second = *(char *const *)b;
    size_t first_length = strcspn(first, ":");
    size_t second_length = strcspn(second, ":");

    return memcmp(first, second, MIN(first_length, second_length))
               ?: (int)first_length - (int)second_length;
}

static Hash hash_request(const Signing *signing, const GPtrArray *headers, GString *names) {
    g_autoptr(GString) request = g_string_new(NULL);
    Hash hash;

    g_string_printf(request, "%s\n%s\n%s\n", signing->method, signing->path, signing->query);
    for (guint i = 0; i < headers->len; i++) {
        const char *header = headers->pdata[i];

        g_string_append_printf(request, "%s\n", header);
        g_string_append_printf(names, "%s%.*s", i ? ";" : "", (int)strcspn(header, ":"), header);
    }
    g_string_append_printf(request, "\n%s\n%s", names->str, signing->payload_hash);
    (void)SHA256((const unsigned char *)request->str, request->len, hash.bytes);
    return hash;
}

void signature_add(const Signing *signing, const Credentials *credentials, GPtrArray *headers) {
    g_autoptr(GDateTime) now = g_date_time_new_from_unix_utc(signing->time_ms / 1000);
    g_autofree char *stamp = g_date_time_format(now, "%Y%m%dT%H%M%SZ");
    g_autofree char *scope = g_strdup_printf("%.8s/%s/s3/aws4_request", stamp, signing->region);
    g_autoptr(GString) names = g_string_new(NULL);
    g_autoptr(GString) text = g_string_new(NULL);
    GString *authorization = g_string_new(NULL);

    g_ptr_array_add(headers, g_strconcat("x-amz-date:", stamp, NULL));
    g_ptr_array_add(headers, g_strconcat("x-amz-content-sha256:", signing->payload_hash, NULL));
    if (credentials->session_token)
        g_ptr_array_add(headers,
                        g_strconcat("x-amz-security-token:", credentials->session_token, NULL));
    g_ptr_array_sort(headers, header_compare);

    g_string_printf(text, ALGORITHM "\n%s\n%s\n", stamp, scope);
    append_hex(text, hash_request(signing, headers, names));
    g_string_printf(authorization,
                    "authorization:" ALGORITHM " Credential=%s/%s,SignedHeaders=%s,Signature=",
                    credentials->key_id, scope, names->str);
    append_hex(authorization, sign(credentials->secret, scope, text->str));
    g_ptr_array_add(headers, g_string_free(authorization, FALSE));
}
