#include "trial.h"

#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>

#include "child.h"
#include "landfall/util/cleanup.h"
#include "landfall/util/error.h"

G_NORETURN static void child_main(Trial *trial, int report_fd) {
    GError *error = NULL;

    (void)dup2(report_fd, STDERR_FILENO);
    int r = trial(&error);
    if (error)
        (void)dprintf(report_fd, "%s", error->message);
    _exit(r < 0 ? EXIT_FAILURE : EXIT_SUCCESS);
}

int trial_run(Trial *trial, GError **error) {
    g_autoptr(GString) report = g_string_new(NULL);
    auto_fd int read_fd = -1;
    auto_fd int write_fd = -1;
    char bytes[1024];
    int status = 0;

    pid_t child = child_fork_with_pipe(&read_fd, &write_fd, error);
    if (child < 0)
        return child;
    if (child == 0)
        child_main(trial, write_fd);

    for (ssize_t size; (size = TEMP_FAILURE_RETRY(read(read_fd, bytes, sizeof(bytes)))) > 0;)
        g_string_append_len(report, bytes, size);
    if (TEMP_FAILURE_RETRY(waitpid(child, &status, 0)) < 0)
        return error_set_errno(error, errno, "cannot wait for the trial");
    if (WIFSIGNALED(status))
        return error_set(error, EPERM, "the trial was killed by signal %d", WTERMSIG(status));
    if (status == 0)
        return 0;

    g_string_replace(report, "\n", ", so ", 0);
    return error_set(error, EPERM, "%s", report->str);
}
