#pragma once

/* What the command line says about how tasks run. All zeros are the defaults. */

#include <stdbool.h>

typedef struct {
    const char *python;                 /* a path or a name on PATH; NULL for python3 */
    const char *const *workspace_paths; /* each REMOTE=LOCAL, both absolute; ends in NULL */
    const char *const *mocks;           /* each TASK, JOB.TASK or "all"; ends in NULL */
    const char *spark_master;           /* NULL leaves Spark to the tasks that start one */
    const char *spark_submit;           /* its path, if there is a master */
    const char *const *spark_conf;      /* each NAME=VALUE; ends in NULL */
    const char *mountpoint;             /* with no symlink; nothing below it is ever looked at */
    bool sources_unseen; /* nor is any other source, since the job's author may have no right to */
} TaskOptions;
