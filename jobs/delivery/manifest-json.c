/*
 * The manifests in JSON: Redshift's `entries`, and a list of `files`. No standard names the keys
 * of the second, so the usual spellings are all read, in any case and with or without underscores.
 */

#include <string.h>

#include "landfall/util/digest.h"
#include "landfall/util/document.h"
#include "manifest-forms.h"

/* Not the file's own, since a document keeps its name for ever. */
#define DOCUMENT_NAME "manifest.json"

#define KEYS(...) ((const char *const[]){__VA_ARGS__, NULL})
#define LIST_KEYS KEYS("entries", "files")
#define NAME_KEYS KEYS("url", "path", "key", "filepath", "filename", "file", "name")
#define SIZE_KEYS KEYS("size", "bytes", "sizebytes", "filesize", "contentlength")
#define RECORD_KEYS KEYS("recordcount", "records", "rowcount", "rows", "numrecords", "numrows")
#define COUNT_KEYS KEYS("filecount", "totalfiles")
#define CHECKSUM_KEYS KEYS("checksum", "hash", "digest")

static bool key_is(const char *key, const char *plain) {
    for (; *key; key++)
        if (*key != '_' && *key != '-' && g_ascii_tolower(*key) != *plain++)
            return false;
    return *plain == '\0';
}

/* The member that has the earliest of `keys`. `map` may be NULL or any value. */
static const Value *member_find(const Value *map, const char *const *keys) {
    for (; map && map->kind == VALUE_MAP && *keys; keys++)
        for (size_t i = 0; i < value_count(map); i++)
            if (value_at(map, i)->kind != VALUE_NULL && key_is(value_at(map, i)->key, *keys))
                return value_at(map, i);
    return NULL;
}

static int read_count(const Value *map, const char *const *keys, int64_t *count, GError **error) {
    const Value *value = member_find(map, keys) ?: member_find(value_get(map, "meta"), keys);

    return value_read_integer(value, 0, INT64_MAX, count, error);
}

static int value_prefix_error(const Value *value, int result, GError **error) {
    if (result < 0)
        g_prefix_error(error, DOCUMENT_NAME ":%u:%u: ", value->place.line, value->place.column);
    return result;
}

/* "HEX", "sha256:HEX", or {"algorithm": "sha256", "value": "HEX"}. */
static int read_checksum(const Value *value, const char *algorithm, Part *part, GError **error) {
    const char *text = "";

    int r = value_read_string(member_find(value, KEYS("algorithm", "type")), &algorithm, error);
    if (r >= 0)
        r = value_read_string(member_find(value, KEYS("value")) ?: value, &text, error);
    if (r < 0 || !*text)
        return r;

    const char *colon = strchr(text, ':');
    g_autofree char *prefix = colon ? g_strndup(text, colon - text) : NULL;
    r = part_expect_digest(part, prefix ?: algorithm, colon ? colon + 1 : text, error);
    return value_prefix_error(value, r, error);
}

static int read_checksums(const Value *entry, Part *part, GError **error) {
    int r = read_checksum(member_find(entry, CHECKSUM_KEYS), NULL, part, error);

    for (const size_t *digits = digest_lengths; r >= 0 && *digits; digits++) {
        const char *name = digest_name(*digits);
        g_autofree char *sum_key = g_strconcat(name, "sum", NULL);
        g_autofree char *long_key = g_strconcat(name, "checksum", NULL);

        r = read_checksum(member_find(entry, KEYS(name, sum_key, long_key)), name, part, error);
    }
    return r;
}

static const char *entry_name(const Value *entry) {
    const Value *name = entry->kind == VALUE_MAP ? member_find(entry, NAME_KEYS) : entry;

    return name && (name->kind == VALUE_STRING || name->kind == VALUE_NUMBER) ? name->text : NULL;
}

/* Where the key starts in a url such as s3://bucket/key, or NULL if it is no such url. */
static const char *url_key(const char *name) {
    if (!name || !name_is_remote(name))
        return NULL;

    const char *slash = strchr(strstr(name, "://") + strlen("://"), '/');
    return slash ? slash + 1 : NULL;
}

/*
 * An unload is copied with its manifest, whose urls still say where it was. The deepest folder
 * that holds them all, partitions such as day=1/ aside, is taken to be the manifest's own. This is
 * its length, or 0 if the names are not urls in one bucket.
 */
static size_t origin_length(const Value *list) {
    const char *first = value_count(list) ? entry_name(value_at(list, 0)) : NULL;
    const char *key = url_key(first);
    if (!key)
        return 0;

    size_t length = key - first + strcspn(key, "=");
    for (size_t i = 1; i < value_count(list); i++) {
        const char *name = entry_name(value_at(list, i)) ?: first;
        size_t same = 0;

        while (same < length && name[same] == first[same])
            same++;
        length = same;
    }
    while (length > 0 && first[length - 1] != '/')
        length--;
    return first + length < key ? 0 : length;
}

static int read_entry(Manifest *manifest, const Value *entry, size_t origin, GError **error) {
    const char *name = entry_name(entry);
    g_auto(Part) expected = PART_INIT;
    bool mandatory = true;

    if (!name)
        return place_error(entry->place, error, "this entry needs a \"name\", \"path\" or \"url\"");

    int r = read_count(entry, SIZE_KEYS, &expected.size, error);
    if (r >= 0)
        r = read_count(entry, RECORD_KEYS, &expected.records, error);
    if (r >= 0)
        r = read_checksums(entry, &expected, error);
    if (r >= 0)
        r = value_read_boolean(member_find(entry, KEYS("mandatory")), &mandatory, error);
    if (r < 0)
        return r;

    expected.optional = !mandatory;
    return value_prefix_error(entry, manifest_add(manifest, name + origin, &expected, error),
                              error);
}

static int read_root(Manifest *manifest, const Value *root, GError **error) {
    const Value *list = root->kind == VALUE_LIST ? root : member_find(root, LIST_KEYS);
    DeliveryTotals *totals = &manifest->totals;

    if (!list || list->kind != VALUE_LIST)
        return place_error((list ?: root)->place, error,
                           "expected a list of \"files\" or of \"entries\"");

    size_t origin = origin_length(list);
    int r = read_count(root, COUNT_KEYS, &totals->files, error);
    if (r >= 0)
        r = read_count(root, KEYS("contentlength", "totalsize", "totalbytes"), &totals->size,
                       error);
    if (r >= 0)
        r = read_count(root, KEYS("recordcount", "totalrecords", "totalrows"), &totals->records,
                       error);
    for (size_t i = 0; r >= 0 && i < value_count(list); i++)
        r = read_entry(manifest, value_at(list, i), origin, error);
    return r;
}

int manifest_read_json(Manifest *manifest, const char *text, GError **error) {
    g_autoptr(GError) problem = NULL;
    g_autoptr(Value) root = NULL;

    int r = document_parse(DOCUMENT_NAME, text, strlen(text), &root, &problem);
    if (r >= 0)
        r = read_root(manifest, root, &problem);
    if (r >= 0)
        return 0;

    const char *rest = problem->message + strlen(DOCUMENT_NAME ":");
    return error_set(error, r, "%s%s", *rest == ' ' ? "" : "line ", rest + (*rest == ' '));
}
