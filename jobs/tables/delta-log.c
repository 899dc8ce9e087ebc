#include "delta-log.h"

#include <string.h>
#include <zlib.h>

#include "commit.h"
#include "landfall/util/cleanup.h"
#include "landfall/util/error.h"

#define BLOCK_BYTES (64 * 1024)

typedef struct {
    LogReading *reading;
    const FilesView *files;
    const atomic_bool *cancelled;
} LogVisit;

typedef struct {
    int64_t version;
    bool exists;
    int64_t fingerprint;
    Commit commit;
} CommitFile;

void log_reading_free(LogReading *reading) {
    g_free(reading->table);
    g_free(reading->log);
    g_clear_error(&reading->failure);
    g_free(reading);
}

/* The first block has the commit's time and names that are made at random, so it tells it apart. */
static int commit_file_scan(const LogVisit *visit, ViewFile *contents, bool only_fingerprint,
                            CommitFile *file) {
    g_autofree uint8_t *block = g_malloc(BLOCK_BYTES);
    CommitScanner scanner = {0};

    for (off_t offset = 0; !scanner.malformed;) {
        ssize_t size = contents->read(contents, block, BLOCK_BYTES, offset);

        if (*visit->cancelled)
            return -ECANCELED;
        if (size == -EAGAIN)
            continue;
        if (size < 0)
            return (int)size;
        if (offset == 0)
            file->fingerprint =
                (int64_t)((uint64_t)contents->version.size << 32 | crc32(0, block, size));
        if (size == 0 || only_fingerprint)
            break;
        commit_scanner_add(&scanner, block, size);
        offset += size;
    }

    file->commit = commit_scanner_finish(&scanner);
    if (file->commit.time_ms == 0)
        file->commit.time_ms = contents->version.modified_ns / 1000000;
    return 0;
}

static int commit_file_read(const LogVisit *visit, int64_t version, bool only_fingerprint,
                            CommitFile *file, GError **error) {
    g_autofree char *path = commit_path(visit->reading->log, version);
    g_autoptr(GError) problem = NULL;
    g_autoptr(ViewFile) contents = NULL;

    int r = visit->files->open(visit->files->data, FILES_VIEW_DAEMON, path, &contents, &problem);
    *file = (CommitFile){.version = version, .exists = r >= 0};
    if (r == -ENOENT)
        return 0;
    if (r < 0) {
        g_propagate_error(error, g_steal_pointer(&problem));
        return r;
    }

    r = commit_file_scan(visit, contents, only_fingerprint, file);
    return r < 0 ? error_set_errno(error, r, "cannot read %s", path) : 0;
}

static void reading_move_head(LogReading *reading, const CommitFile *file) {
    reading->head.version = file->version;
    reading->head.fingerprint = file->fingerprint;
}

static void reading_note_update(LogReading *reading, const CommitFile *file) {
    reading->updated = true;
    reading->head.data_version = file->version;
    reading->head.data_ms = file->commit.time_ms;
}

static int log_read_onward(const LogVisit *visit, GError **error) {
    LogReading *reading = visit->reading;

    for (;;) {
        CommitFile file;

        int r = commit_file_read(visit, reading->head.version + 1, false, &file, error);
        if (r < 0)
            return r;
        if (!file.commit.whole) {
            reading->torn_version = file.exists ? file.version : VERSION_NONE;
            return 0;
        }
        reading_move_head(reading, &file);
        if (file.commit.changes_data)
            reading_note_update(reading, &file);
    }
}

typedef struct {
    size_t name_at;
    GArray *versions; /* of int64_t, rising, as the names are */
} LogListing;

static int listing_add(const Event *file, void *data, GError **error) {
    const LogListing *listing = data;
    int64_t version = strlen(file->path) > listing->name_at
                          ? commit_version_of_name(file->path + listing->name_at)
                          : VERSION_NONE;

    if (version != VERSION_NONE)
        g_array_append_val(listing->versions, version);
    return 0;
}

/*
 * A table that is being deleted has an earlier commit as its last, and so has one that was made
 * again. Only the second is later than what was read before.
 */
static bool commit_is_news(const CommitFile *file, const TableHead *known) {
    return file->version > known->version || file->commit.time_ms > known->data_ms;
}

/* Reads the listed commits after `floor`, from the last, until one says that data has changed. */
static int log_read_backward(const LogVisit *visit, const GArray *versions, int64_t floor,
                             GError **error) {
    LogReading *reading = visit->reading;
    const TableHead known = reading->head;
    CommitFile oldest = {0};

    for (guint i = versions->len; i > 0 && g_array_index(versions, int64_t, i - 1) > floor; i--) {
        CommitFile file;

        int r =
            commit_file_read(visit, g_array_index(versions, int64_t, i - 1), false, &file, error);
        if (r < 0)
            return r;
        if (oldest.exists && (!file.commit.whole || file.version != oldest.version - 1))
            break;
        if (!file.commit.whole) {
            reading->torn_version = file.exists ? file.version : reading->torn_version;
            continue;
        }

        if (!oldest.exists)
            reading_move_head(reading, &file);
        oldest = file;
        if (file.commit.changes_data)
            break;
    }

    /* What commits did that went unread and are gone cannot be told. A missed run is the worse. */
    if (oldest.exists && (oldest.commit.changes_data ? commit_is_news(&oldest, &known)
                                                     : oldest.version > known.version + 1))
        reading_note_update(reading, &oldest);

    /* In an external location, the listing lacks the commits that have had no event yet. */
    return oldest.exists ? log_read_onward(visit, error) : 0;
}

static int log_read(const LogVisit *visit, GError **error) {
    LogReading *reading = visit->reading;
    CommitFile last = {0};
    int r = 0;

    if (reading->head.version != VERSION_NONE)
        r = commit_file_read(visit, reading->head.version, true, &last, error);
    bool continues = last.exists && last.fingerprint == reading->head.fingerprint;
    if (r >= 0 && continues)
        r = log_read_onward(visit, error);
    bool is_all =
        reading->heard_version <= reading->head.version && reading->torn_version == VERSION_NONE;
    if (r < 0 || (continues && is_all))
        return r;

    g_autoptr(GArray) versions = g_array_new(FALSE, FALSE, sizeof(int64_t));
    r = visit->files->walk(visit->files->data, FILES_VIEW_DAEMON, reading->log, listing_add,
                           &(LogListing){strlen(reading->log) + 1, versions}, error);
    if (r < 0)
        return r;
    reading->absent = versions->len == 0;
    return log_read_backward(visit, versions, continues ? reading->head.version : VERSION_NONE,
                             error);
}

void log_reading_run(LogReading *reading, const FilesView *files, const atomic_bool *cancelled) {
    reading->torn_version = VERSION_NONE;
    (void)log_read(&(LogVisit){reading, files, cancelled}, &reading->failure);
}
