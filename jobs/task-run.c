/* Turns a task into a command for the launcher, and what became of the command into a verdict. */

#include <fcntl.h>
#include <inttypes.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/wait.h>

#include "landfall/util/crash-point.h"
#include "references.h"
#include "run-folder.h"
#include "scheduler-private.h"

#define FILES_VARIABLE "LANDFALL_FILES"
#define TASK_VARIABLE "LANDFALL_TASK"

#define task_failure(...) run_state_ending(LIFE_TERMINATED, RESULT_FAILED, __VA_ARGS__)
#define internal_failure(...) run_state_ending(LIFE_INTERNAL_ERROR, RESULT_FAILED, __VA_ARGS__)

/* No process of another run or another state has this in its environment. */
static char *run_mark(const Scheduler *scheduler, int64_t run_id) {
    g_autofree char *path = run_folder_files_path(scheduler->config.state_dir, run_id);

    return g_strconcat(FILES_VARIABLE "=", path, NULL);
}

void task_runs_sweep(Scheduler *scheduler, int64_t run_id) {
    g_autofree char *mark = run_mark(scheduler, run_id);

    scheduler->launcher->sweep(scheduler->launcher, (const char *const[]){mark, NULL});
}

static ReferenceScope task_run_scope(const TaskRun *task) {
    return (ReferenceScope){task->run->job, task->task, &task->run->record};
}

static int task_run_arguments(const TaskRun *task, GStrv *argv, GError **error) {
    const ReferenceScope scope = task_run_scope(task);
    const GPtrArray *command = task->task->command;
    int r = 0;

    *argv = g_new0(char *, command->len + 1);
    for (guint i = 0; r >= 0 && i < command->len; i++)
        r = references_replace(&scope, command->pdata[i], &(*argv)[i], error);
    return r;
}

static int task_run_environment(const Scheduler *scheduler, const TaskRun *task, GStrv *environment,
                                GError **error) {
    const ReferenceScope scope = task_run_scope(task);
    const Run *run = task->run;
    GHashTableIter variables;
    void *name, *text;

    *environment = environment_for_user(&run->user);
    g_hash_table_iter_init(&variables, task->task->variables);
    while (g_hash_table_iter_next(&variables, &name, &text)) {
        g_autofree char *value = NULL;

        int r = references_replace(&scope, text, &value, error);
        if (r < 0)
            return r;
        *environment = g_environ_setenv(*environment, name, value, TRUE);
    }

    g_autofree char *run_id = g_strdup_printf("%" PRId64, run->record.id);
    g_autofree char *files = run_folder_files_path(scheduler->config.state_dir, run->record.id);
    const char *const own[][2] = {
        {"LANDFALL_STATE", scheduler->config.state_dir},
        {"LANDFALL_MOUNT", scheduler->config.mountpoint},
        {"LANDFALL_JOB", run->job->key},
        {"LANDFALL_RUN_ID", run_id},
        {TASK_VARIABLE, task->task->key},
        {FILES_VARIABLE, files},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(own); i++)
        if (own[i][1])
            *environment = g_environ_setenv(*environment, own[i][0], own[i][1], TRUE);
    return 0;
}

static int task_run_start(Scheduler *scheduler, TaskRun *task, GStrv argv, GStrv environment,
                          GError **error) {
    const Run *run = task->run;
    Launcher *launcher = scheduler->launcher;
    g_autofree char *first_mark = run_mark(scheduler, run->record.id);
    g_autofree char *second_mark = g_strconcat(TASK_VARIABLE "=", task->task->key, NULL);
    g_autofree char *log_path =
        run_folder_log_path(scheduler->config.state_dir, run->record.id, task->record.id);

    auto_fd int log_fd = open(log_path, O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0600);
    if (log_fd < 0)
        return error_set_errno(error, errno, "cannot make %s", log_path);

    const Launch launch = {
        .principal = run->record.run_as,
        .switch_user = run->user.switched,
        .uid = run->user.uid,
        .gid = run->user.gid,
        .groups = run->user.groups,
        .directory = task->task->directory,
        .argv = (const char *const *)argv,
        .environment = (const char *const *)environment,
        .marks = (const char *const[]){first_mark, second_mark, NULL},
        .log_fd = log_fd,
    };
    int r = launcher->start(launcher, &launch, &task->launched, error);
    if (r < 0)
        return r;

    struct epoll_event interest = {.events = EPOLLIN, .data.ptr = task};
    if (epoll_ctl(scheduler->tasks_fd, EPOLL_CTL_ADD, task->launched->done_fd, &interest) < 0) {
        r = error_set_errno(error, errno, "cannot watch the task");
        launcher->stop(task->launched);
        (void)launcher->finish(g_steal_pointer(&task->launched));
        return r;
    }
    scheduler->launched_count++;
    return 0;
}

void task_run_launch(Scheduler *scheduler, TaskRun *task) {
    g_autoptr(GError) error = NULL;
    g_auto(GStrv) argv = NULL;
    g_auto(GStrv) environment = NULL;

    crash_point("task-recorded");
    if (task->task->kind == TASK_UNSUPPORTED)
        task->verdict = task_failure("%s", task->task->unsupported_text);
    else if (task_run_arguments(task, &argv, &error) < 0 ||
             task_run_environment(scheduler, task, &environment, &error) < 0)
        task->verdict = task_failure("%s", error->message);
    else if (task_run_start(scheduler, task, argv, environment, &error) < 0)
        task->verdict = internal_failure("%s", error->message);
    crash_point("task-launched");

    if (!task->launched)
        run_stir(scheduler, task->run);
}

static RunState verdict_of_exit(int status) {
    if (WIFSIGNALED(status))
        return task_failure("killed by signal %d (%s)", WTERMSIG(status),
                            sigdescr_np(WTERMSIG(status)) ?: "unknown");
    if (WEXITSTATUS(status) != 0)
        return task_failure("exit status %d", WEXITSTATUS(status));
    return (RunState){LIFE_TERMINATED, RESULT_SUCCESS};
}

static RunState verdict_of_outcome(const TaskRun *task, Outcome outcome) {
    const Run *run = task->run;
    const char *directory = task->task->directory;

    switch (outcome.kind) {
    case OUTCOME_EXITED:
        return verdict_of_exit(outcome.status);
    case OUTCOME_NO_USER:
        return task_failure("cannot switch to the user %s: %s", run->user.name,
                            g_strerror(outcome.status));
    case OUTCOME_NO_FOLDER:
        return task_failure("cannot enter %s as the user %s: %s", directory, run->user.name,
                            g_strerror(outcome.status));
    case OUTCOME_NO_PROGRAM:
        return task_failure("cannot run '%s': %s (in %s, as the user %s)",
                            (const char *)task->task->command->pdata[0], g_strerror(outcome.status),
                            directory, run->user.name);
    case OUTCOME_NO_RESOURCE:
        return internal_failure("cannot start a process: %s", g_strerror(outcome.status));
    case OUTCOME_STOPPED:
    case OUTCOME_LOST:
        break;
    }
    return run_state_ended(&run->interruption) ? run->interruption
                                               : internal_failure("its supervisor was killed");
}

void task_runs_collect(Scheduler *scheduler) {
    struct epoll_event ready;

    while (scheduler->launched_count > 0 && epoll_wait(scheduler->tasks_fd, &ready, 1, 0) == 1) {
        TaskRun *task = ready.data.ptr;

        (void)epoll_ctl(scheduler->tasks_fd, EPOLL_CTL_DEL, task->launched->done_fd, NULL);
        Outcome outcome = scheduler->launcher->finish(g_steal_pointer(&task->launched));
        crash_point("task-exited");
        scheduler->launched_count--;
        scheduler->progress++;
        task->verdict = verdict_of_outcome(task, outcome);
        run_stir(scheduler, task->run);
    }
}
