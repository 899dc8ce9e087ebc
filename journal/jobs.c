/* The jobs' identities and timers. A key of the files keeps its row, and so its id, for good. */

#include "database.h"
#include "landfall/job-records.h"

typedef struct {
    JobReader reader;
    void *data;
} JobVisit;

static int row_read_job(sqlite3_stmt *row, void *data, GError **error) {
    const JobVisit *visit = data;
    const JobRecord record = {
        .id = sqlite3_column_int64(row, 2),
        .paused = sqlite3_column_int(row, 3),
        .paused_in_file = sqlite3_column_int(row, 4),
        .trigger.pending = sqlite3_column_int64(row, 5),
        .trigger.first_ms = sqlite3_column_int64(row, 6),
        .trigger.last_ms = sqlite3_column_int64(row, 7),
        .trigger.ready_ms = sqlite3_column_int64(row, 8),
        .trigger.fired_ms = sqlite3_column_int64(row, 9),
        .trigger.ended_ms = sqlite3_column_int64(row, 10),
        .calendar.fingerprint = sqlite3_column_int64(row, 11),
        .calendar.due_ms = sqlite3_column_int64(row, 12),
        .calendar.seen_ms = sqlite3_column_int64(row, 13),
        .calendar.failures = sqlite3_column_int64(row, 14),
    };

    return visit->reader(row_string(row, 0), row_string(row, 1), &record, visit->data, error);
}

int journal_read_jobs(Journal *journal, JobReader reader, void *data, GError **error) {
    JobVisit visit = {reader, data};

    return database_query(journal, row_read_job, &visit, error,
                          "SELECT key, watch, id, paused, paused_in_file, pending, first_ms,"
                          "  last_ms, ready_ms, fired_ms, ended_ms, calendar, due_ms, seen_ms,"
                          "  failures FROM jobs ORDER BY id",
                          "");
}

int journal_define_job(Journal *journal, const char *key, const char *watch, int64_t *job_id,
                       GError **error) {
    return database_query(journal, row_read_number, job_id, error,
                          "INSERT INTO jobs (id, key, watch) VALUES (" NEXT_JOB_ID ", ?, ?)"
                          "  ON CONFLICT (key) DO UPDATE SET watch = excluded.watch RETURNING id",
                          "tt", key, watch);
}

int journal_save_job(Journal *journal, const JobRecord *record, GError **error) {
    const TriggerState *trigger = &record->trigger;
    const CalendarState *calendar = &record->calendar;

    return database_run(journal, error,
                        "UPDATE jobs SET paused = ?, paused_in_file = ?, pending = ?, first_ms = ?,"
                        "  last_ms = ?, ready_ms = ?, fired_ms = ?, ended_ms = ?, calendar = ?,"
                        "  due_ms = ?, seen_ms = ?, failures = ? WHERE id = ?",
                        "ddiiiiiiiiiii", record->paused, record->paused_in_file, trigger->pending,
                        trigger->first_ms, trigger->last_ms, trigger->ready_ms, trigger->fired_ms,
                        trigger->ended_ms, calendar->fingerprint, calendar->due_ms,
                        calendar->seen_ms, calendar->failures, record->id);
}
