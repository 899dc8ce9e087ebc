#pragma once

/* The policy and the jobs, read from their files and checked against each other. */

#include "options.h"

typedef struct {
    Policy *policy;
    JobSet *jobs;
    const char *default_run_as; /* interned, or NULL */
} Config;

/* Logs what it makes and what it warns of. `running` is what a reload would replace, or NULL. */
int config_load(const DaemonOptions *options, const Config *running, Config *config,
                GError **error);
void config_clear(Config *config);

/* {volumes, jobs, warnings} */
json_t *config_describe(const Config *config);

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Config, config_clear)
