#include "folder.h"

#include <dirent.h>
#include <fcntl.h>
#include <inttypes.h>
#include <signal.h>
#include <stdio.h>

#include "../storage/storage.h"
#include "filesystem.h"
#include "landfall/util/cleanup.h"
#include "landfall/util/error.h"
#include "view-file.h"

#define READ_FLAGS (O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_NOCTTY | O_CLOEXEC)

typedef struct {
    Source source;
    char *root;
} Folder;

/* A folder that a listing is in. Its subfolders' names end in a slash, and so sort as paths do. */
typedef struct {
    DIR *stream;
    char *path;
    bool stable_inodes;
    GStringChunk *text;
    GPtrArray *names;
    guint next;
} Level;

static int root_open(const char *root, GError **error) {
    int fd = open(root, O_PATH | O_DIRECTORY | O_CLOEXEC);

    if (fd < 0)
        return error_set(error, ENOTCONN, "cannot open the folder %s: %s", root, g_strerror(errno));
    return fd;
}

static int failure_at(const char *root, const char *path, int code, GError **error) {
    if (code == -ENOTDIR || code == -ELOOP || code == -ENAMETOOLONG)
        code = -ENOENT;
    return error_set_errno(error, code, "cannot read %s%s%s", root, *path ? "/" : "", path);
}

/* Opens the folder that holds `path`, and points to the rest. */
static int parent_open(const char *root, const char *path, const char **name, GError **error) {
    const char *slash = strrchr(path, '/');
    auto_fd int root_fd = root_open(root, error);

    *name = slash ? slash + 1 : path;
    if (root_fd < 0 || !slash)
        return g_steal_fd(&root_fd);

    g_autofree char *parent = g_strndup(path, slash - path);
    int fd = folder_open_beneath(root_fd, parent);
    return fd < 0 ? failure_at(root, path, fd, error) : fd;
}

static int64_t stamp_ns(struct statx_timestamp stamp) {
    /* A file's time is whatever its owner likes, and 64 bits of nanoseconds end in 2262. */
    return (int64_t)((uint64_t)stamp.tv_sec * 1000000000 + stamp.tv_nsec);
}

/* The time of birth tells a file from the one whose inode number it has inherited. */
static int file_describe(int folder_fd, const char *name, bool stable_inodes, OutsideFile *file) {
    struct statx status;

    if (statx(folder_fd, name, AT_SYMLINK_NOFOLLOW | AT_NO_AUTOMOUNT,
              STATX_BASIC_STATS | STATX_BTIME, &status) < 0)
        return error_from_errno();
    if (!S_ISREG(status.stx_mode))
        return -ENOENT;

    file->version = (FileVersion){(int64_t)status.stx_size, stamp_ns(status.stx_mtime)};
    file->changed_ns = stamp_ns(status.stx_ctime);
    file->owner_only = (status.stx_mode & ACCESSPERMS) == 0600;
    if (stable_inodes)
        (void)snprintf(file->version.tag, sizeof(file->version.tag), "%" PRIx64 ".%" PRIx64,
                       (uint64_t)status.stx_ino,
                       status.stx_mask & STATX_BTIME ? stamp_ns(status.stx_btime) : 0);
    return 0;
}

int folder_stat(const char *root, const char *path, OutsideFile *file, GError **error) {
    const char *name;

    auto_fd int fd = parent_open(root, path, &name, error);
    if (fd < 0)
        return fd;
    int r = file_describe(fd, name, filesystem_keeps_inodes(fd), file);
    if (r < 0)
        return failure_at(root, path, r, error);
    file->path = path;
    return 0;
}

static int source_stat(Source *source, const char *path, OutsideFile *file, GError **error) {
    return folder_stat(((Folder *)source)->root, path, file, error);
}

static int entry_open(const char *root, const char *path, mode_t type, GError **error) {
    struct stat status;
    const char *name;

    auto_fd int folder_fd = parent_open(root, path, &name, error);
    if (folder_fd < 0)
        return folder_fd;

    /* Before as well as after: merely opening a device or a FIFO has its effects. */
    name = *name ? name : ".";
    if (fstatat(folder_fd, name, &status, AT_SYMLINK_NOFOLLOW) == 0 &&
        (status.st_mode & S_IFMT) != type)
        return failure_at(root, path, -ENOENT, error);
    auto_fd int fd = openat(folder_fd, name, READ_FLAGS);
    if (fd < 0 || fstat(fd, &status) < 0)
        return failure_at(root, path, error_from_errno(), error);
    if ((status.st_mode & S_IFMT) != type)
        return failure_at(root, path, -ENOENT, error);
    return g_steal_fd(&fd);
}

static int source_open(Source *source, const char *path, ViewFile **file, GError **error) {
    int fd = entry_open(((Folder *)source)->root, path, S_IFREG, error);
    if (fd < 0)
        return fd;

    int r = view_file_of_fd(fd, NULL, file);
    return r < 0 ? error_set_errno(error, r, "cannot open %s", path) : 0;
}

/*
 * The kernel refuses a read lease on a file that is open for writing. It answers only the file's
 * owner, or a process with CAP_LEASE. The lease ends with the descriptor, a moment later.
 */
static OutsideWriters source_probe(Source *source, const char *path) {
    auto_fd int fd = entry_open(((Folder *)source)->root, path, S_IFREG, NULL);

    /* A writer who comes in that moment sends a signal: one that is ignored, in place of SIGIO. */
    if (fd < 0 || !filesystem_is_local(fd) || fcntl(fd, F_SETSIG, SIGURG) < 0)
        return WRITERS_UNKNOWN;
    if (fcntl(fd, F_SETLEASE, F_RDLCK) == 0)
        return WRITERS_NONE;
    return errno == EAGAIN ? WRITERS_SOME : WRITERS_UNKNOWN;
}

static void level_free(gpointer data) {
    Level *level = data;

    (void)closedir(level->stream);
    g_free(level->path);
    g_string_chunk_free(level->text);
    g_ptr_array_unref(level->names);
    g_free(level);
}

static gint names_compare(gconstpointer a, gconstpointer b) {
    return strcmp(*(char *const *)a, *(char *const *)b);
}

static int level_read(Level *level) {
    for (;;) {
        char name[sizeof(((struct dirent *)NULL)->d_name) + 1];

        errno = 0;
        const struct dirent *entry = readdir(level->stream);
        if (!entry)
            break;
        if (g_str_equal(entry->d_name, ".") || g_str_equal(entry->d_name, "..") ||
            name_is_reserved(entry->d_name))
            continue;
        (void)snprintf(name, sizeof(name), "%s%s", entry->d_name,
                       S_ISDIR(folder_entry_type(level->stream, entry)) ? "/" : "");
        g_ptr_array_add(level->names, g_string_chunk_insert(level->text, name));
    }

    int r = -errno;
    g_ptr_array_sort(level->names, names_compare);
    return r;
}

static int level_enter(GPtrArray *levels, const char *root, const char *path,
                       const SourceVisitor *visitor, GError **error) {
    if (strlen(root) + strlen(path) >= PATH_MAX - NAME_MAX)
        return error_set(error, ENAMETOOLONG, "%s/%.200s... lies too deep", root, path);

    auto_fd int fd = entry_open(root, path, S_IFDIR, error);
    if (fd < 0)
        return fd;
    visitor->enter(visitor->data, path, fd);

    Level level = {fdopendir(fd), .stable_inodes = filesystem_keeps_inodes(fd)};
    if (!level.stream)
        return failure_at(root, path, error_from_errno(), error);
    (void)g_steal_fd(&fd);
    level.path = g_strdup(path);
    level.text = g_string_chunk_new(4096);
    level.names = g_ptr_array_new();

    Level *entered = g_memdup2(&level, sizeof(level));
    int r = level_read(entered);
    if (r < 0) {
        level_free(entered);
        return failure_at(root, path, r, error);
    }
    g_ptr_array_add(levels, entered);
    return 0;
}

/* A subfolder that has gone is empty. One that cannot be read is left out, and is not. */
static int listing_excuse(const SourceVisitor *visitor, const char *path, int failure,
                          const GError *cause, GError **error) {
    if (!*path || failure == -ENOTCONN)
        return error_set(error, ENOTCONN, "%s", cause->message);
    return failure == -ENOENT ? 0 : visitor->unreadable(visitor->data, path, cause, error);
}

static int listing_enter(GPtrArray *levels, const char *root, const char *path,
                         const SourceVisitor *visitor, GError **error) {
    g_autoptr(GError) cause = NULL;

    int r = level_enter(levels, root, path, visitor, &cause);
    return r < 0 ? listing_excuse(visitor, path, r, cause, error) : 0;
}

static int listing_step(GPtrArray *levels, const char *root, const SourceVisitor *visitor,
                        GError **error) {
    Level *level = levels->pdata[levels->len - 1];
    const char *name = level->names->pdata[level->next++];
    g_autofree char *path = g_strconcat(level->path, *level->path ? "/" : "", name, NULL);
    g_autoptr(GError) cause = NULL;
    OutsideFile file = {path};

    if (g_str_has_suffix(path, "/")) {
        path[strlen(path) - 1] = '\0';
        return listing_enter(levels, root, path, visitor, error);
    }

    int r = file_describe(dirfd(level->stream), name, level->stable_inodes, &file);
    if (r >= 0 || r == -ENOENT)
        return r < 0 ? 0 : visitor->file(visitor->data, &file, error);

    level->next = level->names->len;
    (void)error_set_errno(&cause, r, "cannot read %s/%s", root, path);
    return listing_excuse(visitor, level->path, r, cause, error);
}

static int source_list(Source *source, const char *folder, const SourceVisitor *visitor,
                       GError **error) {
    g_autoptr(GPtrArray) levels = g_ptr_array_new_with_free_func(level_free);
    const char *root = ((Folder *)source)->root;

    int r = listing_enter(levels, root, folder, visitor, error);
    while (r >= 0 && levels->len > 0) {
        const Level *level = levels->pdata[levels->len - 1];

        if (level->next < level->names->len)
            r = listing_step(levels, root, visitor, error);
        else
            g_ptr_array_remove_index(levels, levels->len - 1);
    }
    return r;
}

static void source_free(Source *source) {
    g_free(((Folder *)source)->root);
    g_free(source);
}

Source *folder_source_new(const char *root) {
    static const SourceOps ops = {
        .stat = source_stat,
        .list = source_list,
        .open = source_open,
        .probe = source_probe,
        .free = source_free,
    };
    Folder *folder = g_new(Folder, 1);

    *folder = (Folder){{&ops}, g_strdup(root)};
    return &folder->source;
}

int folder_make(const char *root, const char *path, GError **error) {
    g_auto(GStrv) names = g_strsplit(path, "/", -1);
    auto_fd int fd = root_open(root, error);

    for (char **name = names; fd >= 0 && *name; name++) {
        /* The daemon's umask would keep everyone else out. */
        if (mkdirat(fd, *name, 0755) == 0)
            (void)fchmodat(fd, *name, 0755, AT_SYMLINK_NOFOLLOW);
        else if (errno != EEXIST)
            return error_set_errno(error, errno, "cannot make the folder %s/%s", root, path);

        int next = folder_open_beneath(fd, *name);
        if (next < 0)
            return error_set_errno(error, next, "cannot make the folder %s/%s", root, path);
        fd_clear(&fd);
        fd = next;
    }
    return MIN(fd, 0);
}

int folder_make_root(const char *root, GError **error) {
    g_autofree char *above = g_strdup(root);

    while (!g_file_test(above, G_FILE_TEST_EXISTS) && !g_str_equal(above, "/")) {
        g_autofree char *child = above;
        above = g_path_get_dirname(child);
    }
    const char *rest = root + strlen(above);
    return folder_make(above, rest + (*rest == '/'), error);
}
