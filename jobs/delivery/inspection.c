#include "inspection.h"

#include <endian.h>
#include <inttypes.h>
#include <string.h>
#include <sys/stat.h>

#include "landfall/util/cleanup.h"
#include "landfall/util/digest.h"
#include "landfall/util/error.h"
#include "record-count.h"

#define BLOCK_BYTES ((size_t)256 << 10)
#define BLOCKS_PER_LOOK 256
#define MOST_FOOTER_BYTES ((uint32_t)16 << 20)

void inspection_free(Inspection *inspection) {
    manifest_free(inspection->manifest);
    part_free(inspection->part);
    g_free(inspection->fault);
    g_free(inspection);
}

static ssize_t block_read(int fd, void *block, size_t size, off_t offset, GError **error) {
    ssize_t length = TEMP_FAILURE_RETRY(pread(fd, block, size, offset));

    return length < 0 ? error_set_errno(error, errno, "cannot be read") : length;
}

static int manifest_load_open(Manifest *manifest, const char *name, int fd, GError **error) {
    g_autoptr(GString) bytes = g_string_new(NULL);
    char block[16384];
    ssize_t length;

    do {
        length = block_read(fd, block, sizeof(block), (off_t)bytes->len, error);
        if (length < 0)
            return (int)length;
        g_string_append_len(bytes, block, length);
    } while (length > 0 && bytes->len <= MANIFEST_MOST_BYTES);
    return manifest_parse(manifest, name, bytes->str, bytes->len, error);
}

int manifest_load(Manifest *manifest, const char *name, const FilesView *files,
                  const char *principal, GError **error) {
    g_autofree char *folder = g_path_get_dirname(manifest->path);
    g_autofree char *path = g_build_filename(folder, name, NULL);
    auto_fd int fd = -1;

    int r = files->open(files->data, principal, path, &fd, error);
    if (r >= 0)
        r = manifest_load_open(manifest, name, fd, error);
    if (r < 0)
        g_prefix_error(error, "%s: ", name);
    return r;
}

/* A bag has a manifest for each algorithm that it uses. */
static int bag_load(const Inspection *inspection, const FilesView *files, GError **error) {
    for (const size_t *digits = digest_lengths; *digits; digits++) {
        g_autofree char *name = g_strdup_printf("manifest-%s.txt", digest_name(*digits));

        int r = manifest_load(inspection->manifest, name, files, inspection->principal, error);
        if (r < 0 && r != -ENOENT)
            return r;
        g_clear_error(error);
    }
    return 0;
}

static int inspection_read_manifest(Inspection *inspection, const FilesView *files) {
    g_autofree char *name = g_path_get_basename(inspection->manifest->path);
    g_autoptr(GError) problem = NULL;

    int r = inspection->is_bag
                ? bag_load(inspection, files, &problem)
                : manifest_load(inspection->manifest, name, files, inspection->principal, &problem);
    if (r < 0)
        inspection->fault = g_strdup(problem->message);
    return r;
}

/* Whether the part's name still leads to the file that is open. */
static bool part_is_current(const Inspection *inspection, const FilesView *files, int fd) {
    auto_fd int again_fd = -1;
    struct stat first, again;

    int r =
        files->open(files->data, inspection->principal, inspection->part->path, &again_fd, NULL);
    return r >= 0 && fstat(fd, &first) == 0 && fstat(again_fd, &again) == 0 &&
           first.st_ino == again.st_ino && first.st_dev == again.st_dev;
}

/*
 * Opens a part, and sets its `seq` to an event by which that version was the current one. Being
 * exact here is what spares a second check when the part's own event is taken in afterwards.
 */
static int part_open(const Inspection *inspection, const Inspector *inspector, int *fd,
                     GError **error) {
    const FilesView *files = inspector->files;
    Part *part = inspection->part;
    int64_t seq = 0;

    /* If the journal fails, an earlier `seq` only costs another check. */
    (void)journal_last_seq(inspector->journal, &part->seq, NULL);
    int r = files->open(files->data, inspection->principal, part->path, fd, error);
    if (r >= 0 && journal_last_seq(inspector->journal, &seq, NULL) >= 0 && seq > part->seq &&
        part_is_current(inspection, files, *fd))
        part->seq = seq;
    return r;
}

/* Reads the file once, for all its checksums and its records. `counter` may be NULL. */
static int part_stream(const Inspection *inspection, const Inspector *inspector, int fd,
                       const GPtrArray *digests, RecordCounter *counter, GError **error) {
    g_autofree uint8_t *block = g_malloc(BLOCK_BYTES);
    off_t offset = 0;

    for (uint64_t blocks = 1; !inspector->cancelled; blocks++) {
        /* A large file that has been replaced is not worth reading to its end. */
        if (blocks % BLOCKS_PER_LOOK == 0 && !part_is_current(inspection, inspector->files, fd))
            break;

        ssize_t length = block_read(fd, block, BLOCK_BYTES, offset, error);
        if (length <= 0)
            return (int)length;
        for (guint i = 0; i < digests->len; i++)
            digest_add(digests->pdata[i], block, length);
        if (counter)
            record_counter_add(counter, block, length);
        offset += length;
    }
    return error_set(error, ECANCELED, "was not read to its end");
}

/* The file ends in its footer, the footer's length and four bytes of magic. */
static int parquet_count(int fd, int64_t size, int64_t *rows, GError **error) {
    uint32_t tail[2] = {0};
    int64_t tail_at = size - (int64_t)sizeof(tail);

    if (tail_at < 0 || block_read(fd, tail, sizeof(tail), tail_at, NULL) < 0 ||
        memcmp(&tail[1], "PAR1", sizeof(tail[1])) != 0 || le32toh(tail[0]) > tail_at)
        tail[0] = 0;

    size_t length = MIN(le32toh(tail[0]), MOST_FOOTER_BYTES);
    g_autofree uint8_t *footer = g_malloc0(length);
    ssize_t got = block_read(fd, footer, length, MAX(tail_at - le32toh(tail[0]), 0), error);
    return got < 0 ? (int)got : parquet_read_rows(footer, got, rows, error);
}

static int part_check_records(const Inspection *inspection, int fd, const RecordCounter *counter,
                              GError **error) {
    bool is_parquet = record_counter_saw_parquet(counter);
    Part *part = inspection->part;
    int64_t count = 0;

    int r = is_parquet ? parquet_count(fd, part->found_size, &count, error)
                       : record_counter_finish(counter, &count, error);
    if (r < 0) {
        g_prefix_error(error, "has records that cannot be counted: ");
        return r;
    }

    part->found_records = is_parquet ? count : MAX(count - inspection->header_lines, 0);
    if (part->records == NOT_GIVEN || part->records == part->found_records)
        return 0;

    bool may_be_header =
        !is_parquet && inspection->header_lines == 0 && part->found_records - 1 == part->records;
    return error_set(error, EINVAL, "has %" PRId64 " record%s, not %" PRId64 "%s",
                     part->found_records, part->found_records == 1 ? "" : "s", part->records,
                     may_be_header ? " (if one is a header, set header_lines to 1)" : "");
}

static int part_check_contents(const Inspection *inspection, const Inspector *inspector, int fd,
                               GError **error) {
    const Part *part = inspection->part;
    g_auto(GStrv) expected = g_strsplit(part->digests ?: "", " ", -1);
    g_autoptr(GPtrArray) digests = g_ptr_array_new_with_free_func((GDestroyNotify)digest_free);
    g_autoptr(RecordCounter) counter =
        inspection->count_records ? record_counter_new(part->path) : NULL;

    for (char **hex = expected; *hex; hex++) {
        Digest *digest = NULL;

        if (digest_new(strlen(*hex), &digest, error) < 0) {
            g_prefix_error(error, "cannot be checked: ");
            return -ENOTSUP;
        }
        g_ptr_array_add(digests, digest);
    }

    int r = digests->len > 0 || counter
                ? part_stream(inspection, inspector, fd, digests, counter, error)
                : 0;
    for (guint i = 0; r >= 0 && i < digests->len; i++) {
        g_autofree char *found = digest_finish(digests->pdata[i]);

        if (g_strcmp0(found, expected[i]) != 0)
            r = error_set(error, EINVAL, "has the wrong %s checksum", digest_name(strlen(found)));
    }
    return r < 0 || !counter ? r : part_check_records(inspection, fd, counter, error);
}

/* The error completes a sentence that starts with the part's name. */
static int part_check(const Inspection *inspection, const Inspector *inspector, GError **error) {
    Part *part = inspection->part;
    auto_fd int fd = -1;
    struct stat status;

    int r = part_open(inspection, inspector, &fd, NULL);
    if (r < 0 || fstat(fd, &status) < 0)
        return error_set_errno(error, r < 0 ? r : errno, "cannot be opened");

    part->found_size = status.st_size;
    if (part->size != NOT_GIVEN && part->size != part->found_size)
        return error_set(error, EINVAL, "has %" PRId64 " byte%s, not %" PRId64, part->found_size,
                         part->found_size == 1 ? "" : "s", part->size);
    return part_check_contents(inspection, inspector, fd, error);
}

static int inspection_check_part(const Inspection *inspection, const Inspector *inspector) {
    g_autoptr(GError) problem = NULL;
    Part *part = inspection->part;

    g_clear_pointer(&part->problem, g_free);
    int r = part_check(inspection, inspector, &problem);
    if (r >= 0) {
        part->status = PART_GOOD;
    } else if (r == -ECANCELED) {
        part->status = PART_UNCHECKED;
    } else if (r == -ENOENT) {
        part->status = part->optional ? PART_ABSENT : PART_MISSING;
    } else {
        part->status = PART_WRONG;
        part->problem = g_strdup(problem->message);
    }
    return r;
}

void inspection_run(Inspection *inspection, const Inspector *inspector) {
    int r = inspection->manifest ? inspection_read_manifest(inspection, inspector->files)
                                 : inspection_check_part(inspection, inspector);

    inspection->denied = r == -EACCES;
}
