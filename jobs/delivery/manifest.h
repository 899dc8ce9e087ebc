#pragma once

/*
 * What a manifest says that a delivery holds. Parsing is pure: it touches no file, and it gives
 * only paths below the watched folder, whatever the manifest names.
 */

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

#include "landfall/delivery-records.h"

#define MANIFEST_MOST_BYTES ((size_t)16 << 20)
#define MANIFEST_MOST_FILES 250000

#define BAG_DECLARATION "bagit.txt"
#define BAG_INFO "bag-info.txt"

typedef struct {
    char *path;       /* of the manifest itself; this and the next are spelt as events spell them */
    char *root;       /* the watched folder */
    char *mountpoint; /* or NULL */
    GTree *parts;     /* from a path to its Part, of which only what is expected is set */
    DeliveryTotals totals;
} Manifest;

Manifest *manifest_new(const char *path, const char *root, const char *mountpoint);
void manifest_free(Manifest *manifest);

/*
 * Adds what one file says, in whichever form it is. `name` is the file's own, which tells a bag's
 * files from others. An error gives the line, and leaves it to the caller to name the file.
 */
int manifest_parse(Manifest *manifest, const char *name, const char *bytes, size_t size,
                   GError **error);

/* Whether the name is that of a bag's payload manifest, such as manifest-sha256.txt. */
bool name_is_bag_manifest(const char *name);

G_DEFINE_AUTOPTR_CLEANUP_FUNC(Manifest, manifest_free)
