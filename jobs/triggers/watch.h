#pragma once

/* A job's file-arrival trigger: which files, and by what rules. Immutable and reference-counted. */

#include "delivery/rules.h"
#include "landfall/policy.h"
#include "landfall/util/document.h"
#include "landfall/util/glob.h"
#include "trigger.h"

typedef struct {
    char *url;          /* as written */
    Place place;        /* of the url */
    char *folder;       /* as events spell it, with no slash at the end */
    char *volume;       /* its full name, or NULL for a url in an external location */
    bool placed;        /* watch_place() has seen it */
    GPtrArray *include; /* of Glob; with none, every file is included */
    GPtrArray *exclude; /* of Glob */
    TriggerRules rules;
    DeliveryRules *delivery; /* NULL if each file is an arrival in its own right */
} Watch;

/* Reads `trigger.file_arrival`, and the job's `landfall` block, which may be NULL. */
int watch_read(const Value *file_arrival, const Value *options, Watch **result, GError **error);

/*
 * A url in an external volume stands for the path in that volume. This settles which it is, once,
 * before the watch is shared.
 */
void watch_place(Watch *watch, const Policy *policy);

/* As much as it takes to go on gathering arrivals while the job is missing from the files. */
char *watch_save(const Watch *watch);
int watch_restore(const char *saved, Watch **watch, GError **error);

Watch *watch_ref(Watch *watch);
void watch_unref(Watch *watch);

/* The first pattern of `exclude` that matches a path relative to the folder, or NULL. */
const Glob *watch_find_exclusion(const Watch *watch, const char *below);

/* Whether there is one for a whole path below the folder. */
bool watch_excludes(const Watch *watch, const char *path);

/* Whether an event below the watched folder is of a file that counts. */
bool watch_covers(const Watch *watch, const Event *event);

/* Whether a file below the watched folder is a delivery's marker or manifest. */
bool watch_announces(const Watch *watch, const Event *file);

G_DEFINE_AUTOPTR_CLEANUP_FUNC(Watch, watch_unref)
