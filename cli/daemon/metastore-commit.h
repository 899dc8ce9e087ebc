#pragma once

/* Carries out what a call to the Unity Catalog API has planned. */

#include "landfall/audit.h"
#include "landfall/metastore.h"
#include "landfall/volumes.h"

typedef struct {
    Journal *journal;
    Volumes *volumes;
    Authority *authority;
    AuditRecord actor; /* with no action or subject */
} MetastoreCommit;

/* All or nothing. On success the change is durable and audited, and its policy is in force. */
int metastore_commit(const MetastoreCommit *commit, const MetastoreRequest *request,
                     const MetastoreEdit *edit, GError **error);
