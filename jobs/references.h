#pragma once

/* Databricks' dynamic value references, such as {{job.run_id}}. */

#include "job.h"
#include "landfall/run-records.h"

struct ReferenceScope {
    const Job *job;
    const Task *task;
    const RunRecord *run; /* NULL only checks the references, and gives them sample values */
};

/*
 * Replaces each reference in `text`, once: what a value holds stays text. As on Databricks, braces
 * that hold no known namespace stay as they are, and an unknown name within one is an error.
 */
int references_replace(const ReferenceScope *scope, const char *text, char **result,
                       GError **error);

/* An object of the job's parameters, each with the value that it has in this run. */
int references_job_parameters(const ReferenceScope *scope, json_t **parameters, GError **error);
