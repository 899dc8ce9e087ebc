#pragma once

/*
 * What the API has said of one securable: either it made it, or it only added grants to one that is
 * declared. Immutable once it is in a snapshot, so snapshots share it, and an edit copies one.
 */

#include "landfall/metastore.h"
#include "landfall/util/cleanup.h"
#include "model.h"

typedef struct {
    const char *grantee; /* a Principal's key; interned */
    PrivilegeSet privileges;
} StoredGrant;

struct Stored {
    atomic_uint references;
    char *id;
    SecurableKind kind;
    char *full_name;
    json_t *details; /* its fields, as the API names them; NULL unless the API made it */
    char *owner;     /* a Principal's key, or NULL */
    GArray *grants;  /* of StoredGrant, by grantee */
};

/* The details that are a location's settings. Ends in NULL. */
extern const char *const stored_location_keys[];

/* Takes `details`. */
Stored *stored_new(SecurableKind kind, const char *full_name, json_t *details);
Stored *stored_copy(const Stored *stored);
Stored *stored_ref(Stored *stored);
void stored_unref(Stored *stored);
GPtrArray *stored_array_new(void);

/* NULL unless it is text. */
const char *stored_detail(const Stored *stored, const char *key);

PrivilegeSet stored_granted(const Stored *stored, const char *grantee);
void stored_set_grant(Stored *stored, const char *grantee, PrivilegeSet privileges);

MetastoreRow stored_object_row(const Stored *stored);
MetastoreRow stored_grant_row(const Stored *stored, const char *grantee);

/* Each object's row must come before those of its grants. */
int stored_read_rows(const GArray *rows, GPtrArray **result, GError **error);

/* The settings of a stored location, which must overlap none of `policy`. */
int stored_read_location(const Stored *stored, const Policy *policy, Location **location,
                         GError **error);

/* The url of a stored location or external volume. False if it has none. */
bool stored_read_url(const Stored *stored, Url *url);

/* A new snapshot of what `policy` declares, with `stored` in place of what it has stored. */
Policy *policy_extend(const Policy *policy, const GPtrArray *stored);

static inline bool securable_is_made(const Securable *securable) {
    return securable->stored && securable->stored->details;
}

G_DEFINE_AUTOPTR_CLEANUP_FUNC(Stored, stored_unref)
