/* Which tables' logs are to be read, and what comes of each reading. */

#include <inttypes.h>
#include <string.h>

#include "commit.h"
#include "landfall/locations.h"
#include "landfall/util/log.h"
#include "log-readers.h"
#include "tables.h"

#define LOG_FOLDER "/_delta_log"
#define FIRST_RETRY_MS 250
#define LAST_RETRY_MS 30000
#define AWAIT_MS 2000

typedef struct {
    char *name;
    char *log;   /* as events spell it; "" if it has no storage, NULL if the policy lacks it */
    bool placed; /* the journal knows of `log` */
    bool stale;  /* it is in the queue of that name, or will be once its reading is over */
    int64_t heard_version;

    LogReading *reading; /* which the readers own; or NULL */
    bool outdated;       /* that reading is to be thrown away */
    int64_t retry_ms;    /* how long the next one waits, after a failure */
    char *remark;        /* on the last one, or NULL */
} Table;

struct Tables {
    GHashTable *by_name;
    GQueue stale;        /* of Table */
    GHashTable *awaited; /* the set of those whose reading waits for nothing but a thread */
    Policy *policy;      /* by which the logs were found */
    LogReaders *readers;
    LogReading *unrecorded; /* collected, and not yet in the journal */
};

static void table_free(void *data) {
    Table *table = data;

    g_free(table->name);
    g_free(table->log);
    g_free(table->remark);
    g_free(table);
}

static void table_stir(Tables *tables, Table *table) {
    if (!table->stale && !table->reading)
        g_queue_push_tail(&tables->stale, table);
    table->stale = true;
    table->retry_ms = 0;
    if (table->reading && g_hash_table_add(tables->awaited, table))
        log_readers_hurry(tables->readers, table->reading);
}

static char *policy_table_log(const Policy *policy, const char *name) {
    const Placement *table = policy_table(policy, name);

    if (!table)
        return NULL;
    if (!table->in_volume.full_name)
        return table->location ? g_strconcat(table->url.text, LOG_FOLDER, NULL) : g_strdup("");

    g_autofree char *folder = volume_path_text(&table->in_volume);
    return g_strconcat(folder, LOG_FOLDER, NULL);
}

static void table_locate(Tables *tables, Table *table) {
    g_autofree char *log = policy_table_log(tables->policy, table->name);

    if (g_strcmp0(log, table->log) == 0)
        return;
    g_free(table->log);
    g_clear_pointer(&table->remark, g_free);
    table->log = g_steal_pointer(&log);
    table->placed = false;
    table->outdated = true;
    table->heard_version = VERSION_NONE;
    table_stir(tables, table);
}

static void tables_follow_policy(Scheduler *scheduler) {
    Tables *tables = scheduler->tables;
    g_autoptr(Policy) former = tables->policy;
    GHashTableIter all;
    void *table;

    tables->policy = authority_policy(scheduler->config.authority);
    g_hash_table_iter_init(&all, tables->by_name);
    while (tables->policy != former && g_hash_table_iter_next(&all, NULL, &table))
        table_locate(tables, table);
}

void tables_follow(Scheduler *scheduler, const char *name) {
    Tables *tables = scheduler->tables;
    Table *table = g_hash_table_lookup(tables->by_name, name);

    if (!table) {
        table = g_new(Table, 1);
        *table = (Table){.name = g_strdup(name), .heard_version = VERSION_NONE};
        g_hash_table_insert(tables->by_name, table->name, table);
        table_locate(tables, table);
    }
    table->outdated = true;
    table_stir(tables, table);
}

int tables_open(Scheduler *scheduler, GError **error) {
    g_autoptr(GPtrArray) names = NULL;

    scheduler->tables = g_new(Tables, 1);
    *scheduler->tables = (Tables){
        .by_name = g_hash_table_new_full(g_str_hash, g_str_equal, NULL, table_free),
        .awaited = g_hash_table_new(NULL, NULL),
        .policy = authority_policy(scheduler->config.authority),
        .readers = log_readers_new(&scheduler->config.files, scheduler_wake, scheduler),
    };

    int r = journal_read_marked_tables(scheduler->config.journal, &names, error);
    for (guint i = 0; r >= 0 && i < names->len; i++)
        tables_follow(scheduler, names->pdata[i]);
    return r;
}

void tables_free(Tables *tables) {
    if (!tables)
        return;

    log_readers_free(tables->readers);
    g_clear_pointer(&tables->unrecorded, log_reading_free);
    policy_unref(tables->policy);
    g_hash_table_unref(tables->awaited);
    g_queue_clear(&tables->stale);
    g_hash_table_unref(tables->by_name);
    g_free(tables);
}

void tables_observe(Scheduler *scheduler, const Event *event) {
    const char *slash = strrchr(event->path, '/');
    int64_t version = slash ? commit_version_of_name(slash + 1) : VERSION_NONE;
    GHashTableIter all;
    void *item;

    /* A deletion is never an update, and the next commit shows what is left of the log. */
    if (version == VERSION_NONE || event->type == EVENT_DELETED || event->type == EVENT_DISCARDED)
        return;

    g_autofree char *folder = g_strndup(event->path, slash - event->path);
    g_hash_table_iter_init(&all, scheduler->tables->by_name);
    while (g_hash_table_iter_next(&all, NULL, &item)) {
        Table *table = item;

        if (g_strcmp0(table->log, folder) == 0) {
            table->heard_version = MAX(table->heard_version, version);
            table_stir(scheduler->tables, table);
        }
    }
}

void tables_retry(Scheduler *scheduler) {
    GHashTableIter all;
    void *table;

    g_hash_table_iter_init(&all, scheduler->tables->by_name);
    while (g_hash_table_iter_next(&all, NULL, &table))
        if (((Table *)table)->reading || ((Table *)table)->stale)
            table_stir(scheduler->tables, table);
}

static char *reading_remark(const LogReading *reading) {
    if (reading->failure)
        return g_strdup_printf("Its log cannot be read, and will be tried again: %s.",
                               reading->failure->message);
    if (reading->torn_version != VERSION_NONE)
        return g_strdup_printf("Its commit %" PRId64 " in %s is not whole, and counts once it is.",
                               reading->torn_version, reading->log);
    return reading->absent ? g_strdup_printf("It has no commit in %s yet.", reading->log) : NULL;
}

static int table_record(Scheduler *scheduler, Table *table, const LogReading *reading,
                        GError **error) {
    int64_t commit_ms = reading->updated ? reading->head.data_ms : TIME_NONE;
    g_autofree char *remark = reading_remark(reading);

    /* A time that has not come is a wrong clock's, and no sign that the commit is a late one. */
    if (commit_ms > g_get_real_time() / 1000)
        commit_ms = 0;
    int r = reading->failure
                ? 0
                : tables_record(scheduler, table->name, &reading->head, commit_ms, error);
    if (r < 0)
        return r;

    /* A location that is out of reach says so itself. */
    if (reading->failure && reading->failure->code != ENOTCONN &&
        g_strcmp0(remark, table->remark) != 0)
        log_warning("the table %s: %s", table->name, remark);
    g_free(table->remark);
    table->remark = g_steal_pointer(&remark);
    return 0;
}

static int tables_take(Scheduler *scheduler, const LogReading *reading, GError **error) {
    Tables *tables = scheduler->tables;
    Table *table = g_hash_table_lookup(tables->by_name, reading->table);

    int r = table->outdated ? 0 : table_record(scheduler, table, reading, error);
    if (r < 0)
        return r;

    if (table->outdated || reading->failure)
        table->heard_version = MAX(table->heard_version, reading->heard_version);
    if (reading->failure && !table->stale) {
        table->retry_ms = CLAMP(table->retry_ms * 2, FIRST_RETRY_MS, LAST_RETRY_MS);
        table->stale = true;
    }
    if (table->stale)
        g_queue_push_tail(&tables->stale, table);
    table->reading = NULL;
    scheduler->progress += g_hash_table_remove(tables->awaited, table);
    return 0;
}

static int table_place(Journal *journal, Table *table, GError **error) {
    int r = journal_begin(journal, error);
    if (r < 0)
        return r;

    r = journal_place_table(journal, table->name, table->log, g_get_real_time() / 1000, error);
    r = journal_end(journal, r, error);
    table->placed = r >= 0;
    return r;
}

static int table_start_reading(Scheduler *scheduler, Table *table, GError **error) {
    Journal *journal = scheduler->config.journal;

    int r = table->log && !table->placed ? table_place(journal, table, error) : 0;
    if (r < 0 || !table->log || !*table->log)
        return r;

    g_autoptr(LogReading) reading = g_new(LogReading, 1);
    *reading = (LogReading){
        .table = g_strdup(table->name),
        .log = g_strdup(table->log),
        .heard_version = table->heard_version,
        .not_before_ms = monotonic_ms() + table->retry_ms,
    };
    r = journal_read_table_head(journal, table->name, &reading->head, error);
    if (r >= 0)
        r = log_readers_start(scheduler->tables->readers, reading, error);
    if (r < 0)
        return r;

    table->reading = g_steal_pointer(&reading);
    table->outdated = false;
    table->heard_version = VERSION_NONE;
    if (table->retry_ms == 0)
        g_hash_table_add(scheduler->tables->awaited, table);
    return 0;
}

int tables_advance(Scheduler *scheduler, GError **error) {
    Tables *tables = scheduler->tables;
    Table *table;

    tables_follow_policy(scheduler);
    while (tables->unrecorded || (tables->unrecorded = log_readers_collect(tables->readers))) {
        int r = tables_take(scheduler, tables->unrecorded, error);
        if (r < 0)
            return r;
        g_clear_pointer(&tables->unrecorded, log_reading_free);
    }

    while (!scheduler->stopping && (table = g_queue_peek_head(&tables->stale))) {
        int r = table_start_reading(scheduler, table, error);
        if (r < 0)
            return r;
        table->stale = false;
        g_queue_pop_head(&tables->stale);
    }
    return 0;
}

bool tables_are_busy(const Scheduler *scheduler) {
    return g_hash_table_size(scheduler->tables->awaited) > 0;
}

int tables_await(Scheduler *scheduler, GError **error) {
    int64_t deadline_ms = monotonic_ms() + AWAIT_MS;
    int r;

    while ((r = scheduler_pass(scheduler, error)) >= 0 && tables_are_busy(scheduler) &&
           !scheduler->stopping &&
           condition_wait_until(&scheduler->changed, &scheduler->lock, deadline_ms))
        continue;
    return r;
}

char *tables_remark(const Scheduler *scheduler, const char *name) {
    const Table *table = g_hash_table_lookup(scheduler->tables->by_name, name);

    if (table && table->log && !*table->log)
        return g_strdup("It has no storage here, so only `landfall table-update` updates it.");
    return table ? g_strdup(table->remark) : NULL;
}

static int table_check_stands_in(const Scheduler *scheduler, const char *name, GError **error) {
    g_autofree char *log = policy_table_log(scheduler->tables->policy, name);

    if (!log)
        return error_set(error, ENOENT, "there is no table %s; declare it in the policy", name);
    if (*log)
        return error_set(error, EINVAL,
                         "the table %s has storage, and only a commit in %s updates it; write to "
                         "the table, or take its storage_location out of the policy",
                         name, log);
    return 0;
}

int scheduler_update_table(Scheduler *scheduler, const char *name, int64_t *version,
                           GError **error) {
    MUTEX_GUARD(&scheduler->lock);
    TableHead head;

    int r = scheduler_check_running(scheduler, error);
    if (r < 0)
        return r;
    tables_follow(scheduler, name);
    r = scheduler_pass(scheduler, error);
    if (r >= 0)
        r = table_check_stands_in(scheduler, name, error);
    if (r >= 0)
        r = journal_read_table_head(scheduler->config.journal, name, &head, error);
    if (r < 0)
        return r;

    /* Version 0 is the table as it was made. */
    head.version = head.data_version = MAX(head.version, 0) + 1;
    head.data_ms = scheduler_now_ms(scheduler);
    r = tables_record(scheduler, name, &head, INT64_MAX, error);
    if (r < 0)
        return r;

    *version = head.version;
    (void)scheduler_pass(scheduler, NULL);
    return 0;
}
