#pragma once

/* A job's table update trigger: which tables, and by what rules. Immutable. */

#include "definition/settings.h"
#include "landfall/policy.h"
#include "triggers/trigger.h"

typedef struct {
    GPtrArray *names; /* full and in lower case, each once, in the file's order; ends in NULL */
    char *summary;    /* the same, with commas between */
    Place place;      /* of the list */
    bool needs_all;
    TriggerRules rules;
} TableWatch;

/* A trigger's `table_update`, under that name or its older one. NULL if it has none. */
const Value *trigger_table_update(const Value *trigger);

/* Reads that, and the job's `landfall` block, which may be NULL. */
int table_watch_read(const Value *table_update, const Value *options, TableWatch **result,
                     GError **error);
void table_watch_free(TableWatch *watch);

/* Whether they watch the same tables. Either may be NULL. */
bool table_watch_same_tables(const TableWatch *a, const TableWatch *b);

/* An array of the names; null if `watch` is NULL. */
json_t *table_watch_to_json(const TableWatch *watch);

bool table_watch_has(const TableWatch *watch, const char *full_name);

/* Why `run_as` may not read one of the tables, with the fix. NULL if it may read all. */
char *table_watch_explain_denial(const TableWatch *watch, const Policy *policy, const char *run_as);

/*
 * Refuses the job `key` for that reason, for a table in a volume that does not exist, and if
 * `strict` for more tables than Databricks takes.
 */
int table_watch_check(const TableWatch *watch, const char *key, const Policy *policy,
                      const char *run_as, bool strict, GError **error);

/* Makes the tables that an open draft lacks, with no storage, and logs each. */
void table_watch_imply(const TableWatch *watch, const char *key, PolicyDraft *draft);

G_DEFINE_AUTOPTR_CLEANUP_FUNC(TableWatch, table_watch_free)
