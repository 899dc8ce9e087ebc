#pragma once

/*
 * The scheduler's parts. One lock guards everything here. It is taken before the journal's and the
 * authority's, and every function below expects it to be held.
 *
 * All work is done by scheduler_pass(), on the scheduler's thread or on one that needs an answer.
 * Memory mirrors the journal: records change only inside a change, which either commits or puts
 * them back, and nothing is started or logged before the commit. So a failed pass can be repeated.
 */

#include "environment.h"
#include "job-set-private.h"
#include "landfall/run-records.h"
#include "landfall/util/cleanup.h"
#include "launcher.h"

/* What was last logged about a job's waiting arrivals. */
typedef struct {
    TriggerPlan plan;
    int64_t pending;
    int64_t time_ms;
} Announcement;

/* A job that the journal knows, whether or not the files still have it. */
typedef struct {
    char *key;
    JobRecord record;
    JobRecord saved; /* while `touched`: the record as the journal has it */
    bool touched;
    Job *job;           /* NULL while it is missing from the files */
    Watch *watch;       /* that of the job as it was last seen */
    const char *run_as; /* interned */
    char *denial;       /* why `run_as` cannot read what it watches, or NULL */
    unsigned running;
    unsigned running_triggered;
    GQueue queue; /* of Run */
    TriggerPlan plan;
    GSequenceIter *timer; /* its place in `timers`, while the plan has a time */
    Announcement announced;
} JobState;

typedef struct Alerts Alerts;
typedef struct Run Run;

typedef struct {
    Run *run;
    const Task *task;
    TaskRecord record;
    RunState saved;     /* as the journal has it */
    Launched *launched; /* while it has processes */
    char *program;      /* with the next, while it has processes: for a message */
    char *directory;
    RunState verdict; /* how it ended, from when that is known until it is recorded */
} TaskRun;

/* A run that has not ended. */
struct Run {
    JobState *owner;
    Job *job; /* as it was when the run was asked for */
    RunRecord record;
    TaskRun *tasks; /* one for each of the job's */
    OsUser user;
    bool has_folder;
    bool stirred;
    RunState interruption; /* once it has been told to stop: how what is unfinished ends */
};

struct Scheduler {
    SchedulerConfig config; /* with its own copies of the strings */
    Launcher *launcher;
    Alerts *alerts;
    pthread_mutex_t lock;
    pthread_cond_t changed; /* after each pass that did something */
    pthread_t thread;
    bool has_thread;
    int wake_fd;  /* an eventfd */
    int timer_fd; /* set to the first of `timers`, on the real clock */
    int tasks_fd; /* an epoll of every launched task's descriptor */
    bool armed;
    bool stopping;
    bool failing; /* the last pass failed, and that has been logged */

    GPtrArray *jobs;      /* of JobState, in the order of their ids */
    GHashTable *by_key;   /* the same */
    GHashTable *by_id;    /* the same */
    GHashTable *watchers; /* from a folder to a GPtrArray of the JobStates that watch it */
    GSequence *timers;    /* of JobState, by the time of firing */
    GPtrArray *touched;   /* of JobState, in the open change */
    int64_t cursor;       /* the last event that has been taken in */
    int64_t latest_ms;    /* the furthest that the clock has been, to tell when it is put back */
    int64_t pruned_ms;    /* when history was last pruned, or TIME_NONE */

    GHashTable *runs;     /* from an id to its Run */
    GQueue stirred;       /* of Run: those that may be able to go on */
    GHashTable *launched; /* from its supervisor to each TaskRun that has processes */
    uint64_t ended_count; /* of runs */
    uint64_t progress;    /* counts the changes, so that a waiter can tell whether there were any */
};

static inline int64_t scheduler_now_ms(const Scheduler *scheduler) {
    return clock_now_ms(scheduler->config.clock);
}

static inline const char *plural(int64_t count) {
    return count == 1 ? "" : "s";
}

/* scheduler.c */
int scheduler_pass(Scheduler *scheduler, GError **error);
void scheduler_wake(void *data);
int scheduler_check_running(const Scheduler *scheduler, GError **error);
/* The exception: call this one without the lock. */
void scheduler_barrier(Scheduler *scheduler);

/* job-state.c */
JobState *job_state_new(const char *key, const JobRecord *record);
void job_state_free(JobState *state);
int change_begin(Scheduler *scheduler, GError **error);
/* Call it before changing a job's record. */
void change_touch(Scheduler *scheduler, JobState *state);
/* Like journal_end(). It saves the touched records, or puts them back. */
int change_end(Scheduler *scheduler, int result, GError **error);
/* Call it after anything that the trigger depends on has changed, other than the record. */
void job_state_plan(Scheduler *scheduler, JobState *state);
void job_state_check_access(Scheduler *scheduler, JobState *state);
void job_state_announce(Scheduler *scheduler, JobState *state);
/* Why its arrivals wait for a person, or NULL if they do not. */
const char *job_state_held_reason(const JobState *state);
/* The job whose trigger is next to fire, or NULL. */
JobState *timers_first(const Scheduler *scheduler);
/* The same, of the triggers that a moving clock stops for: all but those of continuous jobs. */
JobState *timers_first_stop(const Scheduler *scheduler);
/* The same, of the triggers that have arrivals waiting. */
JobState *timers_first_arrival(const Scheduler *scheduler);

/* calendar-runs.c */
int calendar_start_run(Scheduler *scheduler, JobState *state, GError **error);
/* Call it in the change that ends a run. */
void calendar_note_end(Scheduler *scheduler, JobState *state, const RunRecord *run);
/* Sets the timers afresh if the clock has been put back a long way. */
int calendars_follow_clock(Scheduler *scheduler, GError **error);
void job_state_log_calendar(const JobState *state);
void job_state_announce_restart(JobState *state);

/* job-table.c */
int job_table_load(Scheduler *scheduler, GError **error);
/* Only a job that is in the files. */
int job_table_find(Scheduler *scheduler, int64_t job_id, JobState **result, GError **error);

/* intake.c */
#define CURSOR_NUMBER "scheduler_cursor"
void intake_index_watchers(Scheduler *scheduler);
/* Turns the events journalled so far into pending arrivals. */
int intake_catch_up(Scheduler *scheduler, GError **error);

/* run-start.c */
int run_fire(Scheduler *scheduler, JobState *state, GError **error);
/* Starts, queues or skips a calendar's run, and in the same change makes `timer` the job's. */
int run_start_timed(Scheduler *scheduler, JobState *state, RunCause cause, int64_t trigger_ms,
                    const CalendarState *timer, GError **error);
/* Starts the job's queued runs, as far as it has room. */
int run_dequeue(Scheduler *scheduler, JobState *state, GError **error);
void run_free(Run *run);

/* run.c */
RunState run_state_ending(LifeCycle life_cycle, RunResult result, const char *format, ...)
    G_GNUC_PRINTF(3, 4);
void run_stir(Scheduler *scheduler, Run *run);
/* Records the tasks that have ended, starts those that can start, and may end and free the run. */
int run_advance(Scheduler *scheduler, Run *run, GError **error);
void run_interrupt(Scheduler *scheduler, Run *run, const RunState *interruption);
/* Ends the runs that the journal has as active. */
int runs_recover(Scheduler *scheduler, GError **error);

/* task-run.c */
/* A failure becomes the task's verdict. */
void task_run_launch(Scheduler *scheduler, TaskRun *task);
/* Gives a verdict to each task whose processes are gone. */
void task_runs_collect(Scheduler *scheduler);
void task_runs_sweep(Scheduler *scheduler, int64_t run_id);

/* task-values.c */
int task_run_set_value(Scheduler *scheduler, const TaskRun *task, const char *key,
                       const json_t *value, GError **error);

/* history.c */
int history_prune(Scheduler *scheduler, GError **error);
