/*
 * The process between the daemon and one task. The task's principal is bound to it, and it is a
 * subreaper, so whatever the task starts stays below it and acts as that principal. It does not
 * exit while anything below it lives, and it outlives a killed daemon for as long as that takes.
 *
 * It keeps the daemon's user, so a task that runs as another cannot signal it or reach its log.
 * Only its child touches the task's folder and program, which may be on the mount.
 */

#include "supervisor.h"

#include <fcntl.h>
#include <grp.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/signalfd.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include "landfall/util/capability.h"
#include "landfall/util/cleanup.h"
#include "landfall/util/error.h"
#include "process-tree.h"
#include "task-log.h"

/* From TERM to KILL. A task that is asked to stop gets longer than strays and orphans do. */
#define STOP_GRACE_MS 5000
#define SHORT_GRACE_MS 1000

/* A shell does not wait for `>(tee log)`, which needs a moment after the command to finish. */
#define LINGER_MS 2000
#define KILL_INTERVAL_MS 20

typedef struct {
    gboolean switch_user;
    guint32 uid;
    guint32 gid;
    GVariant *groups;
    char *directory;
    GStrv argv;
    GStrv environment;
} Request;

enum {
    WATCH_DAEMON,
    WATCH_SIGNALS,
    WATCH_OUTPUT,
    WATCH_COUNT,
};

typedef struct {
    struct pollfd watched[WATCH_COUNT];
    TaskLog log;
    pid_t command;
    bool ending;       /* the outcome is settled */
    bool signalled;    /* and the tree has been sent TERM */
    int64_t signal_ms; /* when, once it is ending, the tree gets its next signal */
    Outcome outcome;
} Supervisor;

static void request_clear(Request *request) {
    g_clear_pointer(&request->groups, g_variant_unref);
    g_free(request->directory);
    g_strfreev(request->argv);
    g_strfreev(request->environment);
}

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Request, request_clear)

static int request_receive(Request *request, int *log_fd) {
    RequestControl control = {.space = {0}};
    int fds[REQUEST_FD_COUNT];
    char byte;
    struct iovec part = {&byte, 1};
    struct msghdr message = {
        .msg_iov = &part,
        .msg_iovlen = 1,
        .msg_control = &control,
        .msg_controllen = sizeof(control),
    };

    if (recvmsg(SUPERVISOR_SOCKET_FD, &message, MSG_CMSG_CLOEXEC) < 0)
        return error_from_errno();
    if (control.header.cmsg_len != CMSG_LEN(sizeof(fds)))
        return -EBADMSG;
    memcpy(fds, CMSG_DATA(&control.header), sizeof(fds));
    *log_fd = fds[REQUEST_LOG];

    auto_fd int file = fds[REQUEST_FILE];
    g_autoptr(GMappedFile) mapped = g_mapped_file_new_from_fd(file, FALSE, NULL);
    if (!mapped)
        return -ENOMEM;
    g_autoptr(GBytes) bytes = g_mapped_file_get_bytes(mapped);
    g_autoptr(GVariant) variant =
        g_variant_ref_sink(g_variant_new_from_bytes(G_VARIANT_TYPE(REQUEST_TYPE), bytes, FALSE));
    g_variant_get(variant, REQUEST_FORMAT, &request->switch_user, &request->uid, &request->gid,
                  &request->groups, &request->directory, &request->argv, &request->environment);
    return 0;
}

static bool user_switch(const Request *request) {
    gsize count;
    const gid_t *groups = g_variant_get_fixed_array(request->groups, &count, sizeof(gid_t));

    return setgroups(count, groups) == 0 && setgid(request->gid) == 0 && setuid(request->uid) == 0;
}

/* Takes back what the daemon and the supervisor have changed for themselves. */
static void command_reset_process(void) {
    struct rlimit files;
    sigset_t none;

    sigemptyset(&none);
    (void)sigprocmask(SIG_SETMASK, &none, NULL);
    (void)prctl(PR_CAP_AMBIENT, PR_CAP_AMBIENT_CLEAR_ALL, 0, 0, 0);
    /* A change between two users that are not root keeps them, and they would open any folder. */
    if (geteuid() != 0)
        capabilities_drop();
    umask(022);

    /* Programs that use select() break above this; others can raise it again. */
    if (getrlimit(RLIMIT_NOFILE, &files) == 0 && files.rlim_cur > FD_SETSIZE) {
        files.rlim_cur = FD_SETSIZE;
        (void)setrlimit(RLIMIT_NOFILE, &files);
    }
}

/* Runs in the child, and returns only on failure, with errno set. */
static OutcomeKind command_execute(const Request *request, int output_fd) {
    /* A group of its own, so that a script's `kill 0` spares the supervisor. */
    if (setpgid(0, 0) < 0 || dup2(output_fd, STDOUT_FILENO) < 0 ||
        dup2(output_fd, STDERR_FILENO) < 0)
        return OUTCOME_NO_RESOURCE;
    if (request->switch_user && !user_switch(request))
        return OUTCOME_NO_USER;

    /* After the switch, which would clear it. */
    (void)prctl(PR_SET_PDEATHSIG, SIGKILL);
    command_reset_process();
    if (chdir(request->directory) < 0)
        return OUTCOME_NO_FOLDER;

    environ = request->environment;
    execvp(request->argv[0], request->argv);
    return OUTCOME_NO_PROGRAM;
}

/* `failure_fd` gives an Outcome if the command could not be started. */
static int supervisor_start(Supervisor *supervisor, const Request *request, int *failure_fd) {
    int output[2], failure[2];

    if (pipe2(output, O_CLOEXEC) < 0)
        return error_from_errno();
    supervisor->watched[WATCH_OUTPUT].fd = output[0];
    auto_fd int output_end = output[1];
    if (fcntl(output[0], F_SETFL, O_NONBLOCK) < 0 || pipe2(failure, O_CLOEXEC | O_NONBLOCK) < 0)
        return error_from_errno();
    *failure_fd = failure[0];
    auto_fd int failure_end = failure[1];

    supervisor->command = fork();
    if (supervisor->command == 0) {
        Outcome outcome = {.kind = command_execute(request, output_end)};
        outcome.status = errno;
        _exit(write(failure_end, &outcome, sizeof(outcome)) < 0 ? 126 : 127);
    }
    return supervisor->command < 0 ? error_from_errno() : 0;
}

static void supervisor_settle(Supervisor *supervisor, Outcome outcome) {
    if (supervisor->ending)
        return;
    supervisor->ending = true;
    supervisor->outcome = outcome;
    supervisor->signal_ms = monotonic_ms() + LINGER_MS;
}

/* The first outcome stands. A later call can only bring the KILL forward. */
static void supervisor_end_tree(Supervisor *supervisor, Outcome outcome, int64_t grace_ms) {
    int64_t kill_ms = monotonic_ms() + grace_ms;

    if (supervisor->signalled) {
        supervisor->signal_ms = MIN(supervisor->signal_ms, kill_ms);
        return;
    }
    supervisor_settle(supervisor, outcome);
    supervisor->signalled = true;
    supervisor->signal_ms = kill_ms;

    siginfo_t child;
    if (waitid(P_ALL, 0, &child, WEXITED | WNOHANG | WNOWAIT | __WALL) == 0) {
        process_signal_descendants(SIGTERM);
        process_signal_descendants(SIGCONT);
    }
}

/* False once nothing is left below. */
static bool supervisor_reap(Supervisor *supervisor) {
    int status;
    pid_t pid;

    while ((pid = waitpid(-1, &status, WNOHANG | __WALL)) > 0)
        if (pid == supervisor->command)
            supervisor_settle(supervisor, (Outcome){OUTCOME_EXITED, status});
    return pid == 0;
}

/* False if there was nothing to read. */
static bool supervisor_copy_output(Supervisor *supervisor) {
    int *fd = &supervisor->watched[WATCH_OUTPUT].fd;
    char bytes[65536];

    ssize_t size = read(*fd, bytes, sizeof(bytes));
    if (size > 0)
        task_log_write(&supervisor->log, bytes, size);
    else if (size == 0)
        fd_clear(fd);
    return size > 0;
}

static void supervisor_escalate(Supervisor *supervisor) {
    static const char notice[] = "landfall: ending the processes that the task left running\n";

    if (supervisor->signalled) {
        process_signal_descendants(SIGKILL);
        supervisor->signal_ms = monotonic_ms() + KILL_INTERVAL_MS;
    } else {
        task_log_write(&supervisor->log, notice, sizeof(notice) - 1);
        supervisor_end_tree(supervisor, supervisor->outcome, SHORT_GRACE_MS);
    }
}

static void supervisor_wait(Supervisor *supervisor) {
    static const Outcome stopped = {OUTCOME_STOPPED};
    struct pollfd *watched = supervisor->watched;
    struct signalfd_siginfo received;
    char byte;

    if (supervisor->ending && supervisor->signal_ms <= monotonic_ms())
        supervisor_escalate(supervisor);

    int64_t left_ms = MAX(supervisor->signal_ms - monotonic_ms(), 0);
    if (poll(watched, WATCH_COUNT, supervisor->ending ? (int)left_ms : -1) <= 0)
        return;

    if (watched[WATCH_OUTPUT].revents)
        (void)supervisor_copy_output(supervisor);
    if (watched[WATCH_SIGNALS].revents &&
        read(watched[WATCH_SIGNALS].fd, &received, sizeof(received)) > 0 &&
        received.ssi_signo != SIGCHLD)
        supervisor_end_tree(supervisor, stopped, STOP_GRACE_MS);
    if (watched[WATCH_DAEMON].revents) {
        bool alive = recv(SUPERVISOR_SOCKET_FD, &byte, 1, MSG_DONTWAIT) > 0;
        if (!alive)
            watched[WATCH_DAEMON].fd = -1;
        supervisor_end_tree(supervisor, stopped, alive ? STOP_GRACE_MS : SHORT_GRACE_MS);
    }
}

/* Returns a descriptor for the signals that it cares about. */
static int supervisor_prepare_process(void) {
    static const int numbers[] = {SIGCHLD, SIGTERM, SIGINT, SIGHUP};
    sigset_t signals;

    sigemptyset(&signals);
    for (size_t i = 0; i < G_N_ELEMENTS(numbers); i++)
        sigaddset(&signals, numbers[i]);

    /* The kernel has named it "exe". */
    (void)prctl(PR_SET_NAME, "landfall-task");
    if (sigprocmask(SIG_BLOCK, &signals, NULL) < 0 || prctl(PR_SET_CHILD_SUBREAPER, 1) < 0 ||
        chdir("/") < 0 || fcntl(SUPERVISOR_SOCKET_FD, F_SETFD, FD_CLOEXEC) < 0 ||
        fcntl(SUPERVISOR_LOCK_FD, F_SETFD, FD_CLOEXEC) < 0)
        return error_from_errno();

    int fd = signalfd(-1, &signals, SFD_CLOEXEC);
    return fd < 0 ? error_from_errno() : fd;
}

static Outcome supervise(const Request *request, int log_fd) {
    auto_fd int signal_fd = supervisor_prepare_process();
    auto_fd int failure_fd = -1;
    Supervisor supervisor = {
        .watched[WATCH_DAEMON] = {SUPERVISOR_SOCKET_FD, POLLIN},
        .watched[WATCH_SIGNALS] = {signal_fd, POLLIN},
        .watched[WATCH_OUTPUT] = {-1, POLLIN},
        .log.fd = log_fd,
    };

    int r = signal_fd < 0 ? signal_fd : supervisor_start(&supervisor, request, &failure_fd);
    if (r < 0)
        return (Outcome){OUTCOME_NO_RESOURCE, -r};

    while (supervisor_reap(&supervisor))
        supervisor_wait(&supervisor);

    /* Bounded, since the task may have handed its output to a process that is not below us. */
    int64_t deadline_ms = monotonic_ms() + SHORT_GRACE_MS;
    while (supervisor_copy_output(&supervisor) && monotonic_ms() < deadline_ms)
        continue;
    task_log_finish(&supervisor.log);

    Outcome failure;
    return read(failure_fd, &failure, sizeof(failure)) > 0 ? failure : supervisor.outcome;
}

int supervisor_main(void) {
    g_auto(Request) request = {0};
    auto_fd int log_fd = -1;

    int r = request_receive(&request, &log_fd);
    if (r == -EBADF || r == -ENOTSOCK) {
        (void)fputs("landfall: " SUPERVISOR_COMMAND " is for the daemon's own use\n", stderr);
        return 2;
    }

    Outcome outcome = r < 0 ? (Outcome){OUTCOME_NO_RESOURCE, -r} : supervise(&request, log_fd);
    (void)send(SUPERVISOR_SOCKET_FD, &outcome, sizeof(outcome), MSG_NOSIGNAL);
    return 0;
}
