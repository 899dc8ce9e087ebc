/*
 * Writing an object: a small one in one request, a large one in parts, several at a time. A copy
 * always goes in parts, since not every server heeds a condition on the target of a plain one.
 */

#include <inttypes.h>
#include <openssl/evp.h>
#include <string.h>

#include "landfall/util/cleanup.h"
#include "landfall/util/crash-point.h"
#include "landfall/util/error.h"
#include "landfall/util/thread.h"
#include "request.h"
#include "signature.h"

#define PART_BYTES (INT64_C(16) << 20)
#define COPIED_PART_BYTES (INT64_C(128) << 20)
#define MOST_PARTS 10000
#define PARTS_AT_ONCE 4
#define HASH_BUFFER_BYTES (256 << 10)

typedef struct {
    S3Client *client;
    const S3Write *write;
    char *id_query; /* "uploadId=…" */
    int64_t part_bytes;
    unsigned parts;
    GStrv etags; /* each is written by the thread that took the part */

    pthread_mutex_t lock;
    unsigned taken;
    GError *failure; /* the first */
} Multipart;

G_DEFINE_AUTOPTR_CLEANUP_FUNC(EVP_MD_CTX, EVP_MD_CTX_free)

/* The header by which the server checks the bytes. NULL where OpenSSL is set to refuse MD5. */
static int body_checksum(const Body *body, char **header, GError **error) {
    g_autoptr(EVP_MD_CTX) context = EVP_MD_CTX_new();
    g_autofree char *buffer = g_malloc(HASH_BUFFER_BYTES);
    unsigned char digest[EVP_MAX_MD_SIZE];
    unsigned digest_size = 0;

    if (!context || !EVP_DigestInit_ex(context, EVP_md5(), NULL))
        return 0;
    for (int64_t done = 0, size; done < body->size; done += size) {
        size =
            pread(body->fd, buffer, MIN(body->size - done, HASH_BUFFER_BYTES), body->offset + done);
        if (size <= 0)
            return error_set(error, EIO, "cannot read the local copy: %s",
                             size < 0 ? g_strerror(errno) : "it has shrunk");
        (void)EVP_DigestUpdate(context, buffer, size);
    }
    (void)EVP_DigestFinal_ex(context, digest, &digest_size);

    g_autofree char *encoded = g_base64_encode(digest, digest_size);
    *header = g_strconcat("content-md5:", encoded, NULL);
    return 0;
}

static char *write_condition(const S3Write *write) {
    return write->replaces ? g_strdup_printf("if-match:\"%s\"", write->replaces)
                           : g_strdup("if-none-match:*");
}

static int request_etag(S3Client *client, const S3Request *request, char **etag, GError **error) {
    g_auto(S3Answer) answer = {0};

    int r = s3_request(client, request, &answer, error);
    if (r < 0)
        return r;
    *etag = s3_etag_parse(s3_document_field(&answer.document, "ETag") ?: answer.object.etag);
    return *etag ? 0 : error_set(error, EIO, "the server gave no ETag; is it an S3 server?");
}

static int write_whole(S3Client *client, const S3Write *write, const char *token, char **etag,
                       GError **error) {
    g_autofree char *condition = write_condition(write);
    g_autofree char *checksum = NULL;
    Body body = {.text = write->size == 0 ? "" : NULL, .fd = write->fd, .size = write->size};

    int r = body_checksum(&body, &checksum, error);
    if (r < 0)
        return r;
    S3Request request = {"PUT", write->key, .headers = {condition, token, checksum}, .body = &body};
    return request_etag(client, &request, etag, error);
}

static int part_copy(Multipart *upload, const char *query, const Body *range, char **etag,
                     GError **error) {
    const S3Object *source = upload->write->source;
    g_autofree char *key = signature_encode(source->key, "/");
    g_autofree char *from =
        g_strdup_printf("x-amz-copy-source:/%s/%s", s3_client_bucket(upload->client), key);
    g_autofree char *version = g_strdup_printf("x-amz-copy-source-if-match:\"%s\"", source->etag);
    g_autofree char *bytes = g_strdup_printf("x-amz-copy-source-range:bytes=%" PRId64 "-%" PRId64,
                                             range->offset, range->offset + range->size - 1);
    S3Request request = {
        .method = "PUT",
        .key = upload->write->key,
        .query = query,
        /* S3 refuses a range of a small object. */
        .headers = {from, version, upload->parts > 1 ? bytes : NULL},
        .body = &(Body){.text = ""},
    };

    return request_etag(upload->client, &request, etag, error);
}

static int part_send(Multipart *upload, unsigned index, GError **error) {
    const S3Write *write = upload->write;
    int64_t offset = index * upload->part_bytes;
    Body body = {NULL, write->fd, offset, MIN(upload->part_bytes, write->size - offset)};
    g_autofree char *query = g_strdup_printf("partNumber=%u&%s", index + 1, upload->id_query);
    g_autofree char *checksum = NULL;

    if (write->source)
        return part_copy(upload, query, &body, &upload->etags[index], error);

    int r = body_checksum(&body, &checksum, error);
    if (r < 0)
        return r;
    S3Request request = {"PUT", write->key, query, {checksum}, &body};
    return request_etag(upload->client, &request, &upload->etags[index], error);
}

/* Takes `failure`, if the last part had one. False once there is nothing more to send. */
static bool multipart_next(Multipart *upload, GError **failure, unsigned *index) {
    MUTEX_GUARD(&upload->lock);

    if (!upload->failure)
        upload->failure = g_steal_pointer(failure);
    *index = upload->taken++;
    return !upload->failure && *index < upload->parts;
}

static void *multipart_work(void *upload) {
    g_autoptr(GError) failure = NULL;

    for (unsigned index; multipart_next(upload, &failure, &index);)
        if (part_send(upload, index, &failure) >= 0)
            crash_point("part-uploaded");
    return NULL;
}

static int multipart_send_parts(Multipart *upload, GError **error) {
    pthread_t helpers[PARTS_AT_ONCE - 1];
    unsigned running = 0;

    while (running < MIN(upload->parts - 1, G_N_ELEMENTS(helpers)) &&
           thread_start("upload-part", multipart_work, upload, &helpers[running], NULL) >= 0)
        running++;
    (void)multipart_work(upload);
    while (running > 0)
        pthread_join(helpers[--running], NULL);
    return upload->failure ? error_set(error, upload->failure->code, "%s", upload->failure->message)
                           : 0;
}

static char *upload_id_query(const char *upload_id) {
    g_autofree char *encoded = signature_encode(upload_id, NULL);

    return g_strconcat("uploadId=", encoded, NULL);
}

static int multipart_begin(Multipart *upload, const char *token, GError **error) {
    const S3Write *write = upload->write;
    S3Request request = {"POST", write->key, "uploads=", {token}, &(Body){.text = ""}};
    g_auto(S3Answer) answer = {0};

    int r = s3_request(upload->client, &request, &answer, error);
    if (r < 0)
        return r;

    const char *id = s3_document_field(&answer.document, "UploadId");
    if (!id)
        return error_set(error, EIO, "the server began no upload; is it an S3 server?");
    upload->id_query = upload_id_query(id);
    return write->began(id, write->data, error);
}

static int multipart_complete(Multipart *upload, char **etag, GError **error) {
    g_autoptr(GString) text = g_string_new("<CompleteMultipartUpload>");
    g_autofree char *condition = write_condition(upload->write);

    for (unsigned i = 0; i < upload->parts; i++) {
        g_autofree char *part = g_markup_printf_escaped(
            "<Part><PartNumber>%u</PartNumber><ETag>\"%s\"</ETag></Part>", i + 1, upload->etags[i]);
        g_string_append(text, part);
    }
    g_string_append(text, "</CompleteMultipartUpload>");

    Body body = {.text = text->str, .size = text->len};
    S3Request request = {"POST", upload->write->key, upload->id_query, {condition}, &body};
    return request_etag(upload->client, &request, etag, error);
}

static void multipart_clear(Multipart *upload) {
    for (unsigned i = 0; i < upload->parts; i++)
        g_free(upload->etags[i]);
    g_free(upload->etags);
    g_free(upload->id_query);
    g_clear_error(&upload->failure);
}

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Multipart, multipart_clear)

int s3_write(S3Client *client, const S3Write *write, char **etag, GError **error) {
    g_autofree char *token = g_strconcat(TOKEN_HEADER ":", write->token, NULL);

    if (write->size <= (write->source ? 0 : PART_BYTES))
        return write_whole(client, write, token, etag, error);

    g_auto(Multipart) upload = {client, write, .lock = PTHREAD_MUTEX_INITIALIZER};
    upload.part_bytes =
        MAX(write->source ? COPIED_PART_BYTES : PART_BYTES, write->size / MOST_PARTS + 1);
    upload.parts = (write->size - 1) / upload.part_bytes + 1;
    upload.etags = g_new0(char *, upload.parts);

    int r = multipart_begin(&upload, token, error);
    if (r >= 0)
        r = multipart_send_parts(&upload, error);
    return r < 0 ? r : multipart_complete(&upload, etag, error);
}

int s3_abort(S3Client *client, const char *key, const char *upload_id, GError **error) {
    g_autofree char *query = upload_id_query(upload_id);
    g_autoptr(GError) failure = NULL;
    g_auto(S3Answer) answer = {0};

    /* One that the server will not abort is only wasted space, and must not hold up the rest. */
    int r = s3_request(client, &(S3Request){"DELETE", key, query}, &answer, &failure);
    return r >= 0 || answer.status / 100 == 4 ? 0 : error_set(error, r, "%s", failure->message);
}
