#include "node.h"

#include <fcntl.h>
#include <string.h>

#include "landfall/util/cleanup.h"
#include "landfall/util/error.h"

/* A pin usually ends sooner, when the node is forgotten. */
#define PIN_MS 1000
#define MAX_PINS 64

Contents *contents_new(int fd, bool writable) {
    Contents *contents = g_atomic_rc_box_new(Contents);

    *contents = (Contents){fd, writable};
    return contents;
}

Contents *contents_ref(Contents *contents) {
    return g_atomic_rc_box_acquire(contents);
}

static void contents_clear(gpointer contents) {
    fd_clear(&((Contents *)contents)->fd);
}

void contents_unref(Contents *contents) {
    if (contents)
        g_atomic_rc_box_release_full(contents, contents_clear);
}

Node *node_new(Volume *volume, const struct stat *status) {
    Node *node = g_new(Node, 1);

    *node = (Node){
        .link.data = node,
        .volume = volume,
        .references = 1,
        .inode = status->st_ino,
        .type = status->st_mode & S_IFMT,
    };
    g_queue_push_tail_link(&volume->nodes, &node->link);
    g_hash_table_replace(volume->by_inode, &node->inode, node);
    return node;
}

Node *node_ref(Node *node) {
    node->references++;
    return node;
}

/* With no name and no descriptor left, storage may give the node's number to another file. */
static void node_release_inode(Node *node) {
    GHashTable *by_inode = node->volume->by_inode;

    if (!node->names && !node->contents && g_hash_table_lookup(by_inode, &node->inode) == node)
        g_hash_table_remove(by_inode, &node->inode);
}

static void node_unpin(Node *node) {
    if (node->pinned_until_ms > 0)
        g_queue_unlink(&node->volume->pinned, &node->pin_link);
    node->pinned_until_ms = 0;
    node_close_contents(node);
}

static void name_free(Name *name) {
    intent_free(name->owed);
    g_free(name->text);
    g_free(name);
}

static void node_free(Node *node) {
    g_queue_unlink(&node->volume->nodes, &node->link);
    g_slist_free_full(node->names, (GDestroyNotify)name_free);
    contents_unref(node->contents);
    g_free(node);
}

void node_unref(Node *node) {
    if (!node || --node->references > 0)
        return;

    while (node->names)
        name_remove(node->names->data);
    node_unpin(node);
    node_free(node);
}

void node_forget(Node *node, uint64_t references) {
    VOLUME_GUARD(node->volume);

    node->references -= references - 1;
    node_unref(node);
}

void volume_drop_nodes(Volume *volume) {
    for (GList *link; (link = g_queue_pop_head_link(&volume->handles));) {
        contents_unref(((Handle *)link->data)->contents);
        g_free(link->data);
    }
    while (volume->writings.head)
        writing_end(((Writing *)volume->writings.head->data)->node);
    while (volume->nodes.head)
        node_free(volume->nodes.head->data);
}

static char *path_below(const Node *folder, const char *text) {
    GString *path = g_string_new(text);

    while (folder != folder->volume->root) {
        if (!folder->names) {
            g_string_free(path, TRUE);
            return NULL;
        }
        const Name *name = folder->names->data;
        g_string_prepend_c(path, '/');
        g_string_prepend(path, name->text);
        folder = name->folder;
    }
    return g_string_free(path, FALSE);
}

char *name_path(const Name *name) {
    return path_below(name->folder, name->text);
}

char *node_path(const Node *node) {
    if (node == node->volume->root)
        return g_strdup("");
    return node->names ? name_path(node->names->data) : NULL;
}

bool path_is_at_or_below(const char *path, const char *start) {
    size_t length = strlen(start);

    return length == 0 || (strncmp(path, start, length) == 0 && strchr("/", path[length]));
}

int volume_check_path_length(const Volume *volume, size_t length) {
    if (strlen(volume->prefix) + length < PATH_MAX)
        return 0;
    volumes_log_refusal(volume->volumes, "refused: a path in %s would pass the limit of %d bytes",
                        volume->full_name, PATH_MAX - 1);
    return -ENAMETOOLONG;
}

int node_child_path(const Node *folder, const char *text, char **ret_path) {
    if (!S_ISDIR(folder->type))
        return -ENOTDIR;
    if (!*text || strchr(text, '/') || g_str_equal(text, ".") || g_str_equal(text, ".."))
        return -EINVAL;
    if (strlen(text) > NAME_MAX)
        return -ENAMETOOLONG;

    g_autofree char *path = path_below(folder, text);
    int r = path ? volume_check_path_length(folder->volume, strlen(path)) : -ENOENT;
    if (r < 0)
        return r;
    *ret_path = g_steal_pointer(&path);
    return 0;
}

static int node_stat(Node *node, struct stat *status) {
    if (node->contents)
        return fstat(node->contents->fd, status) < 0 ? error_from_errno() : 0;

    g_autofree char *path = node_path(node);
    if (path)
        return volume_storage(node->volume, stat, path, status);
    if (!S_ISDIR(node->type))
        return -ESTALE;

    /* A removed folder can still be someone's working directory. */
    *status = (struct stat){.st_ino = node->inode, .st_mode = S_IFDIR | 0755};
    return 0;
}

int node_describe(Node *node, Entry *entry) {
    struct stat status;

    int r = node_stat(node, &status);
    if (r < 0)
        return r;

    if (node_is_staged(node))
        status.st_nlink = g_slist_length(node->names);
    *entry = (Entry){node, status, node_may_vanish(node)};
    return 0;
}

int node_open_contents(Node *node, bool writable) {
    if (node->contents && (node->contents->writable || !writable))
        return 0;

    g_autofree char *path = node_path(node);
    int fd =
        path ? volume_storage(node->volume, open, path, writable ? O_RDWR : O_RDONLY) : -ESTALE;
    if (fd < 0)
        return fd;
    contents_unref(node->contents);
    node->contents = contents_new(fd, writable);
    return 0;
}

void node_close_contents(Node *node) {
    if (node->handles > 0 || node->pinned_until_ms > 0)
        return;
    g_clear_pointer(&node->contents, contents_unref);
    node_release_inode(node);
}

void name_pin(Name *name) {
    Node *node = name ? name->node : NULL;

    if (!node || !S_ISREG(node->type) || node->pinned_until_ms > 0 ||
        node_open_contents(node, false) < 0)
        return;
    node->pin_link.data = node;
    node->pinned_until_ms = monotonic_ms() + PIN_MS;
    g_queue_push_tail_link(&node->volume->pinned, &node->pin_link);
}

void volume_expire_pins(Volume *volume) {
    for (Node *oldest; (oldest = g_queue_peek_head(&volume->pinned));) {
        if (volume->pinned.length <= MAX_PINS && oldest->pinned_until_ms > monotonic_ms())
            break;
        node_unpin(oldest);
    }
}

static guint name_hash(gconstpointer key) {
    const Name *name = key;

    return g_str_hash(name->text) ^ g_direct_hash(name->folder);
}

static gboolean name_equal(gconstpointer a_key, gconstpointer b_key) {
    const Name *a = a_key;
    const Name *b = b_key;

    return a->folder == b->folder && g_str_equal(a->text, b->text);
}

GHashTable *name_set_new(void) {
    return g_hash_table_new(name_hash, name_equal);
}

Name *name_find_published(Node *folder, const char *text) {
    return g_hash_table_lookup(folder->volume->published, &(Name){folder, (char *)text});
}

Name *name_find_staged(Node *folder, const char *text) {
    return g_hash_table_lookup(folder->volume->staged, &(Name){folder, (char *)text});
}

Name *name_being_written(Volume *volume, const char *path, uint64_t inode) {
    const Node *node = g_hash_table_lookup(volume->by_inode, &inode);

    for (GSList *item = node && node->writing ? node->names : NULL; item; item = item->next) {
        g_autofree char *candidate = name_path(item->data);

        if (g_strcmp0(candidate, path) == 0)
            return item->data;
    }
    return NULL;
}

static GHashTable *name_set_of(const Name *name) {
    return name->staged ? name->node->volume->staged : name->node->volume->published;
}

void name_take_out(Name *name) {
    GHashTable *set = name_set_of(name);
    Name *before = g_hash_table_lookup(set, name);

    if (before != name) {
        while (before->next_staged != name)
            before = before->next_staged;
        before->next_staged = name->next_staged;
    } else if (name->next_staged) {
        g_hash_table_add(set, name->next_staged);
    } else {
        g_hash_table_remove(set, name);
    }
    name->next_staged = NULL;
}

void name_put_back(Name *name, Node *folder, const char *text, bool staged) {
    Node *old_folder = name->folder;
    char *old_text = name->text;

    name->folder = node_ref(folder);
    name->text = g_strdup(text);
    name->staged = staged;
    name->scratch = name->uncacheable = false;
    name->node->durable = false;
    node_unref(old_folder);
    g_free(old_text);

    Name *last = staged ? name_find_staged(folder, name->text) : NULL;
    while (last && last->next_staged)
        last = last->next_staged;
    if (last)
        last->next_staged = name;
    else
        g_hash_table_add(name_set_of(name), name);
}

Name *name_add(Node *node, Node *folder, const char *text, bool staged) {
    Name *name = g_new0(Name, 1);

    name->node = node;
    node->names = g_slist_append(node->names, name);
    name_put_back(name, folder, text, staged);
    return name;
}

void name_remove(Name *name) {
    Node *node = name->node;
    Node *folder = name->folder;

    if (name->owed)
        journal_conclude(node->volume->volumes->journal, g_steal_pointer(&name->owed), false);
    if (node->writing)
        journal_wake_watchers(node->volume->volumes->journal);
    name_take_out(name);
    node->names = g_slist_remove(node->names, name);
    node_release_inode(node);
    name_free(name);
    node_unref(folder);
}

Node *node_for_published(Node *folder, const char *text, const struct stat *status) {
    Volume *volume = folder->volume;
    uint64_t inode = status->st_ino;
    Node *node = g_hash_table_lookup(volume->by_inode, &inode);
    Name *name = name_find_published(folder, text);

    if (node && node->type != (status->st_mode & S_IFMT))
        node = NULL;
    if (node && name && name->node == node)
        return node_ref(node);

    /* Only a change behind our back puts another file under a name that is in use. */
    if (name)
        name_remove(name);
    node = node && !S_ISDIR(node->type) ? node_ref(node) : node_new(volume, status);
    name_add(node, folder, text, false);
    return node;
}

void writing_begin(Node *node, const Caller *caller, off_t size) {
    Writing *writing = g_new(Writing, 1);

    *writing = (Writing){
        .link.data = writing,
        .node = node,
        .principal = caller->principal,
        .size = size,
        .inherits_data = size > 0,
    };
    writers_init(&writing->writers, caller);
    g_queue_push_tail_link(&node->volume->writings, &writing->link);
    node->writing = writing;
}

void writing_end(Node *node) {
    g_autofree Writing *writing = g_steal_pointer(&node->writing);

    g_queue_unlink(&node->volume->writings, &writing->link);
    writers_clear(&writing->writers);
    intent_free(writing->note);
    g_free(writing->stage);
    pthread_cond_broadcast(&node->volume->writing_ended);
}

Handle *handle_new(Node *node, const Caller *caller, bool writer) {
    Handle *handle = g_new(Handle, 1);

    *handle = (Handle){
        .link.data = handle,
        .node = node_ref(node),
        .contents = contents_ref(node->contents),
        .caller = *caller,
        .writer = writer,
        .staged = node_is_staged(node),
        .cache_valid = !node_is_staged(node) && !node->cache_spoiled,
    };
    g_queue_push_tail_link(&node->volume->handles, &handle->link);
    node->volume->volumes->handles++;
    node->handles++;
    if (writer)
        node->writing->handles++;
    return handle;
}

void handle_free(Handle *handle) {
    g_autoptr(Node) node = handle->node;

    g_queue_unlink(&node->volume->handles, &handle->link);
    node->volume->volumes->handles--;
    node->handles--;
    node_close_contents(node);
    contents_unref(handle->contents);
    g_free(handle);
}

Node *handle_node(const Handle *handle) {
    return handle->node;
}

bool handle_is_writer(const Handle *handle) {
    return handle->writer;
}

bool handle_is_staged(const Handle *handle) {
    return handle->staged;
}

bool handle_may_keep_cache(const Handle *handle) {
    return handle->cache_valid;
}
