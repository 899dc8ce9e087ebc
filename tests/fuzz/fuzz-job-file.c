/* Any document is a set of jobs or is refused with a place, and a job that loads is sound. */

#include "../../jobs/job-files.h"
#include "../../jobs/job.h"
#include "fuzz.h"

#define NAME "job.yaml"

static void check_job(const Job *job) {
    g_autofree bool *done = g_new0(bool, job->tasks->len + 1);

    g_assert_true(job->task_order->len == job->tasks->len);
    for (guint i = 0; i < job->task_order->len; i++) {
        guint index = g_array_index(job->task_order, guint, i);
        const Task *task = job->tasks->pdata[index];

        for (guint k = 0; k < task->depends_on->len; k++)
            g_assert_true(done[g_array_index(task->depends_on, guint, k)]);
        done[index] = true;
    }

    if (job->watch) {
        g_autofree char *saved = watch_save(job->watch);
        g_autoptr(Watch) restored = NULL;

        g_assert_true(saved && watch_restore(saved, &restored, NULL) == 0);
        g_assert_true(g_str_equal(restored->folder, job->watch->folder));
    }
}

static void check_settings(Reading *reading, GTree *settings) {
    for (GTreeNode *node = g_tree_node_first(settings); node; node = g_tree_node_next(node)) {
        g_autoptr(GError) error = NULL;
        g_autoptr(Job) job = NULL;

        if (job_read(reading, g_tree_node_key(node), g_tree_node_value(node), &job, &error) < 0)
            g_assert_true(g_str_has_prefix(error->message, NAME ":"));
        else
            check_job(job);
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    g_autoptr(GPtrArray) warnings = g_ptr_array_new_with_free_func(g_free);
    g_autoptr(GTree) settings = job_settings_new();
    Reading reading = {.warnings = warnings};

    /* The second round merges the file over itself. */
    for (int round = 0; round < 2; round++) {
        g_autoptr(GError) error = NULL;
        g_autoptr(Value) root = NULL;

        if (document_parse(NAME, (const char *)data, size, &root, NULL) < 0)
            return 0;
        if (job_files_add_document(&reading, NAME, root, settings, &error) < 0) {
            g_assert_true(g_str_has_prefix(error->message, NAME ":"));
            return 0;
        }
        check_settings(&reading, settings);
    }
    return 0;
}
