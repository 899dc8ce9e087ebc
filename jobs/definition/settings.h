#pragma once

/* What the readers of job files share. Like those of document.h, they pass over a NULL value. */

#include "landfall/task-options.h"
#include "landfall/util/document.h"

typedef struct {
    bool strict;
    GPtrArray *warnings;   /* of char * */
    GPtrArray *objections; /* likewise: see objections.h */
    TaskOptions tasks;
    const char *folder; /* for settings that are in no file; otherwise NULL */
} Reading;

void reading_warn(Reading *reading, Place place, const char *format, ...) G_GNUC_PRINTF(3, 4);

/* The folder in which a command, or a relative path, that is written at `value` starts. */
char *reading_folder(const Reading *reading, const Value *value);

/* The index of the value in `choices`, which ends in NULL. Case does not matter. */
int setting_read_choice(const Value *value, const char *const *choices, unsigned *index,
                        GError **error);

/* "" for what is absent, no text or unresolved: settings of a cluster never stop a job loading. */
const char *setting_lenient_text(const Value *value);

/* False for what exports write in place of nothing: 0, false, "", and collections of such. */
bool setting_is_set(const Value *value);

/*
 * Where unknown keys are allowed, refuses one that looks like a slip for one of `important`.
 * Those in `others` are known to be no slip. Both lists end in NULL.
 */
int settings_check_spelling(const Value *map, const char *const *important,
                            const char *const *others, GError **error);

/* Refuses any of `keys`, which are meant well and would be ignored here. They belong in `home`. */
int settings_refuse_strays(const Value *map, const char *const *keys, const char *home,
                           GError **error);

/* A setting that Databricks acts on and Landfall does not. */
typedef struct {
    const char *key;
    const char *effect; /* of going without it, for a warning; NULL refuses the job */
} Unsupported;

/* `unsupported` ends in an entry with no key. */
int settings_check_support(Reading *reading, const Value *map, const Unsupported *unsupported,
                           GError **error);
