/* Writes what `sha256sum` would, for every file below a folder, and renames it into place. */

#include <fcntl.h>
#include <fts.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "landfall/util/digest.h"
#include "landfall/util/text.h"
#include "printer.h"

#define DEFAULT_NAME "SHA256SUMS"

typedef struct {
    const char *name; /* of the manifest */
    GString *text;
    int64_t files;
    int64_t bytes;
} Listing;

/* As coreutils does it: a line whose name needs escapes starts with a backslash. */
static void listing_add_line(Listing *listing, const char *hex, const char *name) {
    g_autoptr(GString) escaped = g_string_new(name);

    g_string_replace(escaped, "\\", "\\\\", 0);
    g_string_replace(escaped, "\n", "\\n", 0);
    g_string_replace(escaped, "\r", "\\r", 0);
    g_string_append_printf(listing->text, "%s%s  %s\n", escaped->len > strlen(name) ? "\\" : "",
                           hex, escaped->str);
    listing->files++;
}

static int listing_add_file(Listing *listing, const char *path, const char *name, GError **error) {
    auto_fd int fd = open(path, O_RDONLY | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK);
    g_autoptr(Digest) digest = NULL;
    char block[65536];
    ssize_t length;

    if (fd < 0)
        return error_set_errno(error, errno, "cannot read %s", path);
    int r = digest_new(DIGEST_SHA256_DIGITS, &digest, error);
    if (r < 0)
        return r;

    while ((length = TEMP_FAILURE_RETRY(read(fd, block, sizeof(block)))) > 0) {
        digest_add(digest, block, length);
        listing->bytes += length;
    }
    if (length < 0)
        return error_set_errno(error, errno, "cannot read %s", path);

    g_autofree char *hex = digest_finish(digest);
    listing_add_line(listing, hex, name);
    return 0;
}

/* `name` is the entry's path below the folder. */
static int listing_add_entry(Listing *listing, const FTSENT *entry, const char *name,
                             GError **error) {
    switch (entry->fts_info) {
    case FTS_F:
        return g_str_equal(name, listing->name)
                   ? 0
                   : listing_add_file(listing, entry->fts_path, name, error);
    case FTS_DNR:
    case FTS_ERR:
    case FTS_NS:
        return error_set_errno(error, entry->fts_errno, "cannot read %s", entry->fts_path);
    case FTS_D:
    case FTS_DP:
        return 0;
    default:
        print_notice("left out %s, which is not a regular file", entry->fts_path);
        return 0;
    }
}

static int entries_compare(const FTSENT **first, const FTSENT **second) {
    return strcmp((*first)->fts_name, (*second)->fts_name);
}

/* `top` ends in "/.", so that it must be a folder, and every path below it starts the same. */
static int listing_walk(Listing *listing, char *top, GError **error) {
    FTS *walk = fts_open((char *[]){top, NULL}, FTS_PHYSICAL | FTS_NOCHDIR, entries_compare);
    FTSENT *entry;
    int r = 0;

    if (!walk)
        return error_set_errno(error, errno, "cannot read %s", top);
    while (r >= 0 && (entry = fts_read(walk))) {
        bool is_below = entry->fts_level > FTS_ROOTLEVEL;

        if (is_below && entry->fts_name[0] == '.')
            (void)fts_set(walk, entry, FTS_SKIP);
        else
            r = listing_add_entry(listing, entry, is_below ? entry->fts_path + strlen(top) + 1 : "",
                                  error);
    }
    if (r >= 0 && errno != 0)
        r = error_set_errno(error, errno, "cannot read %s", top);
    (void)fts_close(walk);
    return r;
}

static int file_fill(int fd, const GString *text) {
    for (size_t done = 0; done < text->len;) {
        ssize_t length = TEMP_FAILURE_RETRY(write(fd, text->str + done, text->len - done));
        if (length < 0)
            return error_from_errno();
        done += length;
    }
    return fsync(fd) < 0 ? error_from_errno() : 0;
}

/* By way of a hidden name, which no trigger takes for an arrival. */
static int listing_publish(const Listing *listing, const char *folder, const char *path,
                           GError **error) {
    g_autofree char *temporary = g_build_filename(folder, ".manifest.XXXXXX", NULL);

    int fd = g_mkstemp_full(temporary, O_WRONLY | O_CLOEXEC, 0666);
    if (fd < 0)
        return error_set_errno(error, errno, "cannot write %s", path);

    int r = file_fill(fd, listing->text);
    if ((close(fd) < 0 || (r >= 0 && rename(temporary, path) < 0)) && r >= 0)
        r = error_from_errno();
    if (r >= 0)
        return 0;
    (void)unlink(temporary);
    return error_set_errno(error, r, "cannot write %s", path);
}

static int run(const Arguments *arguments, GError **error) {
    const char *folder = arguments_operand(arguments, 0);
    g_autoptr(GString) text = g_string_new(NULL);
    Listing listing = {arguments_value(arguments, "name") ?: DEFAULT_NAME, text};
    g_autofree char *top = g_build_filename(folder, ".", NULL);
    g_autofree char *path = g_build_filename(folder, listing.name, NULL);

    if (!*listing.name || strchr(listing.name, '/'))
        return misuse(error, "--name takes the name of a file in DIR, with no slash");
    if (!g_file_test(folder, G_FILE_TEST_IS_DIR))
        return error_set(error, ENOTDIR, "%s is not a folder that you may read", folder);

    int r = listing_walk(&listing, top, error);
    if (r >= 0 && listing.files == 0)
        r = error_set(error, ENOENT, "%s holds no file; write the delivery's files first", folder);
    if (r >= 0)
        r = listing_publish(&listing, folder, path, error);
    if (r < 0)
        return r;

    g_autoptr(json_t) result = json_pack("{s:I, s:I}", "files", (json_int_t)listing.files, "size",
                                         (json_int_t)listing.bytes);
    text_set_json_exact(result, "path", path);
    if (!print_as_json(arguments, result))
        print_line("Wrote %s, for %" PRId64 " file%s.", path, listing.files, plural(listing.files));
    return 0;
}

const Command command_manifest = {
    .name = "manifest",
    .operands = "DIR",
    .summary = "Write a folder's manifest",
    .description = "Writes DIR/" DEFAULT_NAME ", with the checksum of every file below DIR that is "
                   "not hidden, in the form that `sha256sum --check` reads. The manifest appears "
                   "whole or not at all. DIR may be any folder, and no daemon is needed.",
    .options =
        (const Option[]){
            {"name", "NAME", "Give the manifest this name."},
            {0},
        },
    .prints_results = true,
    .run = run,
};
