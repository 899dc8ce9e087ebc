#pragma once

/* The catalogs, schemas and volumes that bundles declare, with their grants. */

#include "definition/settings.h"
#include "landfall/policy.h"

GPtrArray *securables_new(void);

/* Adds those of `resources`. One whose name is unresolved is left out, with a warning. */
int securables_read(Reading *reading, const Value *resources, GPtrArray *securables,
                    GError **error);

/*
 * Makes each, with its parents. The grants count only on an open draft: beside a policy file, a job
 * file must not be a way to gain access.
 */
void securables_declare(const GPtrArray *securables, PolicyDraft *draft);
