#pragma once

/* One job as its files define it. Immutable and reference-counted: a run keeps its own version. */

#include "calendar.h"
#include "settings.h"
#include "watch.h"

#define JOB_MAX_TASKS 1000
#define JOB_MAX_PARAMETER_LENGTH 10000

typedef enum {
    TASK_COMMAND,
    TASK_UNSUPPORTED,
} TaskKind;

typedef struct {
    const char *key; /* interned */
    Place place;
    GArray *depends_on; /* of guint: indexes of the job's tasks */
    TaskKind kind;
    GPtrArray *command;     /* of char *; references are still to be replaced, as in the next */
    GHashTable *variables;  /* of the environment: name to value */
    char *directory;        /* absolute */
    char *unsupported_text; /* why it cannot run, and what to do */
} Task;

typedef struct {
    char *key;
    char *name;
    Place place;
    const char *run_as; /* interned; NULL if it names none */
    Place run_as_place;
    Watch *watch; /* NULL without a file-arrival trigger */
    Calendar calendar;
    bool paused;
    unsigned max_concurrent_runs;
    bool queue;
    json_t *parameters; /* an object: name to default, in the file's order */
    GPtrArray *tasks;   /* of Task, in the file's order */
    GArray *task_order; /* of guint: indexes of `tasks`, each after those that it depends on */
} Job;

int job_read(Reading *reading, const char *key, const Value *settings, Job **result,
             GError **error);
Job *job_ref(Job *job);
void job_unref(Job *job);

/* Refuses a name that is not among the job's parameters. */
int job_check_parameter(const Job *job, const char *name, GError **error);

/* Whether a map has any key that a job's settings have. */
bool job_settings_recognized(const Value *settings);

/* Fills `tasks` and `task_order`. The job's trigger and parameters must have been read. */
int job_read_tasks(Reading *reading, Job *job, const Value *list, GError **error);

/* Whether this key of a task says what kind of task it is. */
static inline bool task_key_is_kind(const char *key) {
    return g_str_has_suffix(key, "_task");
}

G_DEFINE_AUTOPTR_CLEANUP_FUNC(Job, job_unref)
