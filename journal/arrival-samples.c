/* The times of a job's or a run's arrivals, at a cost that does not grow with their number. */

#include "database.h"
#include "landfall/event-search.h"

/* Both take the id of the job or the run first. */
typedef struct {
    const char *from; /* rows of `seq` and `time_ms`, from a `seq` on and up to a limit */
    const char *last; /* the highest `seq` */
} Queries;

typedef struct {
    GArray *times;
    int64_t seq;
} Sample;

static int row_add_to_sample(sqlite3_stmt *row, void *data, GError **error) {
    Sample *sample = data;
    int64_t time_ms = sqlite3_column_int64(row, 1);

    sample->seq = sqlite3_column_int64(row, 0);
    g_array_append_val(sample->times, time_ms);
    return 0;
}

static int compare_times(const void *a, const void *b) {
    return (*(const int64_t *)a > *(const int64_t *)b) -
           (*(const int64_t *)a < *(const int64_t *)b);
}

/* Strides through the `seq`s, and ends on the last of them. */
static int sample_evenly(Journal *journal, const Queries *queries, int64_t id, unsigned most,
                         GArray *times, GError **error) {
    Sample sample = {times};
    int64_t last = 0;

    int r = database_query(journal, row_read_number, &last, error, queries->last, "i", id);
    for (int64_t left = most, next = 0; r >= 0 && left > 0 && sample.seq < last; left--) {
        r = database_query(journal, row_add_to_sample, &sample, error, queries->from, "iid", id,
                           next, 1);
        next = sample.seq + MAX((last - sample.seq) / MAX(left - 1, 1), 1);
    }
    return r;
}

static int sample_times(Journal *journal, const Queries *queries, int64_t id, unsigned most,
                        GArray *times, GError **error) {
    int r = database_query(journal, row_add_to_sample, &(Sample){times}, error, queries->from,
                           "iid", id, INT64_C(0), (int)most + 1);
    if (r >= 0 && times->len > most) {
        g_array_set_size(times, 0);
        r = sample_evenly(journal, queries, id, most, times, error);
    }
    g_array_sort(times, compare_times);
    return r;
}

int journal_sample_pending(Journal *journal, int64_t job_id, unsigned most, GArray *times,
                           GError **error) {
    static const Queries queries = {
        "SELECT seq, time_ms FROM pending WHERE job_id = ? AND seq >= ? ORDER BY seq LIMIT ?",
        "SELECT max(seq) FROM pending WHERE job_id = ?",
    };

    return sample_times(journal, &queries, job_id, most, times, error);
}

int journal_sample_claims(Journal *journal, int64_t run_id, unsigned most, GArray *times,
                          GError **error) {
    static const Queries queries = {
        "SELECT seq, time_ms FROM claims WHERE run_id = ? AND seq >= ? ORDER BY seq LIMIT ?",
        "SELECT max(seq) FROM claims WHERE run_id = ?",
    };

    return sample_times(journal, &queries, run_id, most, times, error);
}
