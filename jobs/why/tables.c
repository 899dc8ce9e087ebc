/* Where each table of a table update trigger stands. */

#include <inttypes.h>

#include "inquiry.h"
#include "landfall/util/timestamp.h"
#include "tables/tables.h"

static char *scheduler_copy_remark(Scheduler *scheduler, const char *table) {
    MUTEX_GUARD(&scheduler->lock);

    return tables_remark(scheduler, table);
}

static void explain_table(Inquiry *inquiry, const JobCopy *job, const TableMark *mark) {
    g_autofree char *remark = scheduler_copy_remark(inquiry->scheduler, mark->table);

    if (mark->updated)
        inquiry_say(inquiry, job, "table_updated",
                    "%s has been updated, to version %" PRId64 " of %s.", mark->table,
                    mark->data_version, timestamp_text(mark->data_ms).text);
    else
        inquiry_say(inquiry, job, "no_update", "No update of %s is waiting for a run. %s",
                    mark->table,
                    remark
                        ?: "Only a commit that changes data counts: not a compaction, a "
                           "checkpoint or a change of properties.");
}

int inquiry_explain_tables(Inquiry *inquiry, const JobCopy *job, GError **error) {
    const TableWatch *watch = job->job->tables;
    int64_t updated = job->record.updated_tables;
    g_autoptr(GArray) marks = NULL;

    int r = journal_read_job_marks(inquiry->journal, job->record.id, &marks, error);
    if (r < 0)
        return r;

    for (guint i = 0; i < marks->len; i++)
        explain_table(inquiry, job, &g_array_index(marks, TableMark, i));
    if (watch->needs_all && updated < watch->names->len)
        inquiry_say(inquiry, job, "all_updated",
                    "Its condition is ALL_UPDATED, and it has %" PRId64 " of its %u table%s.",
                    updated, watch->names->len, plural(watch->names->len));
    return 0;
}
