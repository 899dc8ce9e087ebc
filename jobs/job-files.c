#include "job-files.h"

#include <dirent.h>
#include <string.h>

#include "job.h"

static const char *const job_keys[] = {"trigger", "tasks", "landfall", NULL};

static int compare_keys(const void *a, const void *b, void *data) {
    return strcmp(a, b);
}

GTree *job_settings_new(void) {
    return g_tree_new_full(compare_keys, NULL, g_free, (GDestroyNotify)value_free);
}

/* The text under `name` in an item of a list, or NULL. The job's reader refuses what is amiss. */
static const char *item_name(const Value *item, const char *name) {
    const char *text = NULL;

    (void)value_read_string(value_get(item, name), &text, NULL);
    return text;
}

/* Maps the name of each item in `list` to the item, and refuses a name that comes twice. */
static int list_index(const Value *list, const char *name, GHashTable **result, GError **error) {
    g_autoptr(GHashTable) items = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);

    int r = value_expect_list(list, error);
    if (r < 0)
        return r;

    for (size_t i = 0; i < value_count(list); i++) {
        Value *item = value_at(list, i);
        const char *text = item_name(item, name);

        if (text && !g_hash_table_insert(items, g_strdup(text), item))
            return place_error(item->place, error, "'%s' has the %s '%s' twice; rename one",
                               list->key, name, text);
    }
    *result = g_steal_pointer(&items);
    return 0;
}

static bool task_has_kind(const Value *task) {
    for (size_t i = 0; i < value_count(task); i++)
        if (task_key_is_kind(value_at(task, i)->key))
            return true;
    return false;
}

/* A later kind replaces an earlier one, and a later command is not appended to an earlier one. */
static void task_merge(Value *base, const Value *overlay) {
    Value *settings = value_get(base, "command_task");
    Value *command = value_get(settings, "command");

    if (command && value_get(value_get(overlay, "command_task"), "command"))
        g_ptr_array_remove(settings->items, command);

    for (size_t i = task_has_kind(overlay) ? value_count(base) : 0; i > 0; i--) {
        const char *key = value_at(base, i - 1)->key;
        if (task_key_is_kind(key) && !value_get(overlay, key))
            g_ptr_array_remove_index(base->items, i - 1);
    }
    value_merge(base, overlay);
}

/* Merges the items of a list that both have by name, and takes them out of `overlay`. */
static int job_merge_list(Value *base, Value *overlay, const char *key, const char *name,
                          void (*merge)(Value *, const Value *), GError **error) {
    g_autoptr(GHashTable) earlier = NULL;
    g_autoptr(GHashTable) later = NULL;
    Value *list = value_get(overlay, key);

    int r = list_index(list, name, &later, error);
    if (r >= 0)
        r = list_index(value_get(base, key), name, &earlier, error);
    if (r < 0)
        return r;

    for (size_t i = value_count(list); i > 0; i--) {
        const char *text = item_name(value_at(list, i - 1), name);
        Value *same = text ? g_hash_table_lookup(earlier, text) : NULL;

        if (same) {
            merge(same, value_at(list, i - 1));
            g_ptr_array_remove_index(list->items, i - 1);
        }
    }
    return 0;
}

static int settings_add_job(GTree *settings, const char *key, Value *job, GError **error) {
    Value *base = g_tree_lookup(settings, key);

    if (!*key || !g_utf8_validate(key, -1, NULL))
        return place_error(job->place, error, "a job's key cannot be empty, and must be UTF-8");
    if (job->kind != VALUE_MAP)
        return place_error(job->place, error,
                           "job '%s' must be a map of settings, such as 'trigger' and 'tasks'",
                           key);

    int r = job_merge_list(base, job, "tasks", "task_key", task_merge, error);
    if (r >= 0)
        r = job_merge_list(base, job, "parameters", "name", value_merge, error);
    if (r < 0)
        return r;

    if (base)
        value_merge(base, job);
    else
        g_tree_insert(settings, g_strdup(key), value_copy(job));
    return 0;
}

static int settings_add_bundle(Reading *reading, GTree *settings, const Value *root,
                               GError **error) {
    static const Unsupported unsupported[] = {
        {"include", "pass each of those files with --jobs"},
        {"targets", "the jobs are read as they stand, with no target's changes"},
        {"presets", "the jobs are read as they stand"},
        {"python", "pass the output of `databricks bundle validate -o json`"},
        {"run_as", "only a job's own run_as counts"},
        {0},
    };
    static const char *const important[] = {"jobs", NULL};
    static const char *const others[] = {"apps", NULL};
    const Value *resources = value_get(root, "resources");
    const Value *jobs = value_get(resources, "jobs");

    int r = settings_refuse_strays(root, job_keys, "resources.jobs.<key>", error);
    if (r >= 0)
        r = settings_check_support(reading, root, unsupported, error);
    if (r >= 0)
        r = settings_check_spelling(resources, important, others, error);
    if (r >= 0)
        r = value_expect_map(jobs, NULL, error);
    for (size_t i = 0; r >= 0 && i < value_count(jobs); i++)
        r = settings_add_job(settings, value_at(jobs, i)->key, value_at(jobs, i), error);

    if (r >= 0 && value_count(jobs) == 0)
        reading_warn(reading, root->place, "this file has no job under resources.jobs");
    return r;
}

static char *path_stem(const char *path) {
    char *stem = g_path_get_basename(path);
    char *dot = strrchr(stem, '.');

    if (dot && dot != stem)
        *dot = '\0';
    return stem;
}

int job_files_add_document(Reading *reading, const char *path, Value *root, GTree *settings,
                           GError **error) {
    static const char *const openers[] = {"resources", "settings", "trigger", "tasks", NULL};
    static const char *const others[] = {NULL};

    if (value_get(root, "resources") || value_get(root, "bundle"))
        return settings_add_bundle(reading, settings, root, error);

    Value *job = value_get(root, "settings") ?: root;
    int r = job == root ? 0 : settings_refuse_strays(root, job_keys, "settings", error);
    if (r < 0)
        return r;

    if (job->kind == VALUE_MAP && job_settings_recognized(job)) {
        g_autofree char *key = path_stem(path);
        return settings_add_job(settings, key, job, error);
    }

    r = job->kind == VALUE_MAP ? settings_check_spelling(job, openers, others, error) : 0;
    if (r < 0)
        return r;
    return place_error(job->place, error,
                       "this file holds no job; it needs a job's settings, such as 'trigger' and "
                       "'tasks', or jobs under resources.jobs");
}

static int settings_add_file(Reading *reading, const char *path, GTree *settings, GError **error) {
    g_autoptr(Value) root = NULL;

    int r = document_load(path, &root, error);
    return r < 0 ? r : job_files_add_document(reading, path, root, settings, error);
}

static int entry_is_job_file(const struct dirent *entry) {
    const char *extension = strrchr(entry->d_name, '.');

    return entry->d_name[0] != '.' && extension &&
           (g_ascii_strcasecmp(extension, ".json") == 0 ||
            g_ascii_strcasecmp(extension, ".yml") == 0 ||
            g_ascii_strcasecmp(extension, ".yaml") == 0);
}

/* Not alphasort(), by which the order of merging would depend on the locale. */
static int entry_compare(const struct dirent **a, const struct dirent **b) {
    return strcmp((*a)->d_name, (*b)->d_name);
}

int job_files_add(Reading *reading, const char *path, GTree *settings, GError **error) {
    g_autofree struct dirent **entries = NULL;
    int r = 0;

    if (!g_file_test(path, G_FILE_TEST_IS_DIR))
        return settings_add_file(reading, path, settings, error);

    int count = scandir(path, &entries, entry_is_job_file, entry_compare);
    if (count < 0)
        return error_set_errno(error, errno, "cannot list %s", path);
    if (count == 0)
        g_ptr_array_add(reading->warnings,
                        g_strdup_printf("%s holds no .json, .yml or .yaml file", path));

    for (int i = 0; i < count; i++) {
        g_autofree char *file = g_build_filename(path, entries[i]->d_name, NULL);
        if (r >= 0)
            r = settings_add_file(reading, file, settings, error);
        free(entries[i]);
    }
    return r;
}
