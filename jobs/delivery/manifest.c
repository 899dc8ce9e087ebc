/* Takes a manifest's bytes to clean text, picks the reader for it, and confines its names. */

#include <limits.h>
#include <string.h>

#include "landfall/url.h"
#include "landfall/util/digest.h"
#include "landfall/util/text.h"
#include "landfall/volume-path.h"
#include "manifest-forms.h"

static int paths_compare(const void *a, const void *b, void *data) {
    return strcmp(a, b);
}

Manifest *manifest_new(const char *path, const char *root, const char *mountpoint) {
    Manifest *manifest = g_new(Manifest, 1);

    /* A tree, since a producer could choose names that collide in a hash table. */
    *manifest = (Manifest){
        .path = g_strdup(path),
        .root = g_strdup(root),
        .mountpoint = g_strdup(mountpoint),
        .parts = g_tree_new_full(paths_compare, NULL, NULL, (GDestroyNotify)part_free),
        .totals = DELIVERY_TOTALS_INIT,
    };
    return manifest;
}

void manifest_free(Manifest *manifest) {
    if (!manifest)
        return;

    g_tree_unref(manifest->parts);
    g_free(manifest->path);
    g_free(manifest->root);
    g_free(manifest->mountpoint);
    g_free(manifest);
}

bool name_is_bag_manifest(const char *name) {
    if (!g_str_has_prefix(name, "manifest-") || !g_str_has_suffix(name, ".txt"))
        return false;

    const char *start = name + strlen("manifest-");
    g_autofree char *algorithm = g_strndup(start, strlen(start) - strlen(".txt"));
    return g_strcmp0(digest_name(digest_digits(algorithm)), algorithm) == 0;
}

int part_expect_digest(Part *part, const char *algorithm, const char *hex, GError **error) {
    size_t digits = strlen(hex);

    if (algorithm && digest_digits(algorithm) == 0)
        return error_set(error, EINVAL, "%.40s checksums cannot be verified; use SHA-256",
                         algorithm);
    if (strspn(hex, HEX_DIGITS) != digits)
        return error_set(error, EINVAL, "the checksum '%.140s' is not in hex digits", hex);
    if (algorithm ? digits != digest_digits(algorithm) : !digest_name(digits))
        return error_set(error, EINVAL,
                         "the checksum has %zu digits, which is not the length of %s; is it cut "
                         "short?",
                         digits, algorithm ?: "MD5, SHA-1 or SHA-2");

    g_auto(GStrv) known = g_strsplit(part->digests ?: "", " ", -1);
    g_autofree char *lower = g_ascii_strdown(hex, -1);
    for (char **other = known; *other; other++)
        if (strlen(*other) == digits)
            return g_str_equal(*other, lower)
                       ? 0
                       : error_set(error, EINVAL, "one file has two %s checksums; keep one",
                                   digest_name(digits));

    char *joined = g_strjoin(" ", lower, part->digests, NULL);
    g_free(part->digests);
    part->digests = joined;
    return 0;
}

static bool name_has_local_scheme(const char *name) {
    return g_str_has_prefix(name, "file:/") || g_str_has_prefix(name, "dbfs:/");
}

bool name_is_remote(const char *name) {
    return strstr(name, "://") && !name_has_local_scheme(name);
}

/* In an external location, a manifest may name its files by their urls too. */
static char *manifest_resolve_url(const char *folder, const char *name) {
    g_auto(Url) url = {0};

    if (url_parse(text_is_url(name) ? name : folder, &url, NULL) < 0)
        return NULL;
    if (text_is_url(name))
        return g_strdup(url.text);

    g_autofree char *base = g_strconcat("/", url.path, NULL);
    g_autofree char *path = g_canonicalize_filename(name, base);
    g_autofree char *top = g_strndup(url.text, strstr(url.text, "://") + 3 - url.text);
    g_autofree char *bucket = g_strconcat(top, url.bucket, NULL);
    return url_join(&(Url){url.scheme, url.bucket, (char *)"", bucket}, path + 1);
}

/* In the spelling of events, or NULL if it is in no volume. */
static char *manifest_resolve(const Manifest *manifest, const char *name) {
    g_autofree char *folder = g_path_get_dirname(manifest->path);
    g_auto(VolumePath) parsed = {0};

    if (text_is_url(folder))
        return manifest_resolve_url(folder, name);
    if (name_is_remote(name))
        return NULL;
    if (name_has_local_scheme(name))
        name = strchr(name, '/');
    while (g_str_has_prefix(name, "//"))
        name++;

    g_autofree char *path = g_canonicalize_filename(name, folder);
    if (*name != '/')
        return g_steal_pointer(&path);
    return volume_path_parse(path, manifest->mountpoint, &parsed, NULL) < 0
               ? NULL
               : volume_path_text(&parsed);
}

static bool number_merge(int64_t *number, int64_t other) {
    if (*number == NOT_GIVEN)
        *number = other;
    return other == NOT_GIVEN || other == *number;
}

static int part_merge(Part *part, const Part *expected, GError **error) {
    g_auto(GStrv) digests = g_strsplit(expected->digests ?: "", " ", -1);
    int r = 0;

    if (!number_merge(&part->size, expected->size) ||
        !number_merge(&part->records, expected->records))
        return error_set(error, EINVAL, "one file has two sizes or two record counts; keep one");
    for (char **hex = digests; r >= 0 && *hex; hex++)
        r = part_expect_digest(part, NULL, *hex, error);
    part->optional = part->optional && expected->optional;
    return r;
}

int manifest_add(Manifest *manifest, const char *name, const Part *expected, GError **error) {
    if (!*name || g_str_has_suffix(name, "/"))
        return error_set(error, EINVAL, "'%.200s' is not the name of a file; name each file", name);
    if (strlen(name) >= PATH_MAX)
        return error_set(error, EINVAL, "'%.40s...' is too long for the name of a file", name);

    g_autofree char *path = manifest_resolve(manifest, name);
    if (!path || !g_str_has_prefix(path, manifest->root) || path[strlen(manifest->root)] != '/')
        return error_set(error, EINVAL,
                         "'%.200s' is not below the watched folder %s; name files relative to the "
                         "manifest",
                         name, manifest->root);
    /* As `find . -type f | xargs sha256sum > SUMS` does. No file can hold its own checksum. */
    if (g_str_equal(path, manifest->path))
        return 0;

    Part *part = g_tree_lookup(manifest->parts, path);
    if (!part) {
        if (g_tree_nnodes(manifest->parts) == MANIFEST_MOST_FILES)
            return error_set(error, EFBIG, "more than %d files are named; split the delivery",
                             MANIFEST_MOST_FILES);
        part = g_memdup2(&PART_INIT, sizeof(Part));
        part->path = g_steal_pointer(&path);
        part->optional = true;
        g_tree_insert(manifest->parts, part->path, part);
    }
    return part_merge(part, expected, error);
}

/* A list of names may start with one such as "[draft] a.csv", but not with a comment or a fence. */
static bool text_is_meant_as_json(const char *text) {
    const char *start = text + strspn(text, " \t\n");
    const char *next = *start ? start + 1 + strspn(start + 1, " \t\n") : start;

    return (*start == '{' && strchr("\"'}", *next)) || (*start == '[' && strchr("\"{]", *next)) ||
           g_str_has_prefix(start, "// ") || g_str_has_prefix(start, "```");
}

int manifest_parse(Manifest *manifest, const char *name, const char *bytes, size_t size,
                   GError **error) {
    if (size > MANIFEST_MOST_BYTES)
        return error_set(error, EFBIG, "it is larger than the limit of %zu MiB; split the delivery",
                         MANIFEST_MOST_BYTES >> 20);

    g_autoptr(GString) text = NULL;
    int r = text_decode(bytes, size, &text, error);
    if (r < 0)
        return r;
    if (strlen(text->str) != text->len)
        return error_set(error, EINVAL, "it holds a NUL byte, so it is not text; save it as UTF-8");
    if (g_str_equal(name, BAG_INFO))
        return manifest_read_bag_info(manifest, text->str, error);
    if (g_str_has_suffix(name, ".json") || text_is_meant_as_json(text->str))
        return manifest_read_json(manifest, text->str, error);
    return manifest_read_lines(manifest, text->str, name_is_bag_manifest(name), error);
}
