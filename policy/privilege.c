/*
 * The table of privileges. It knows those that govern nothing here too, so that real grants can be
 * pasted in, and so that one in the wrong place is not called a misspelling.
 */

#include "privilege.h"

#include <assert.h>
#include <stdbool.h>

#include "landfall/util/error.h"
#include "landfall/util/spelling.h"

/* A privilege may be granted on the lowest kind that it is for, and on the kinds above that. */
static const struct {
    const char *name;
    SecurableKind lowest; /* SECURABLE_METASTORE: no catalog takes it */
    bool outside_all;
    const char *home; /* where it belongs, if that is neither in a catalog nor the metastore */
} privileges[] = {
    [PRIVILEGE_READ_VOLUME] = {"READ VOLUME", SECURABLE_VOLUME},
    [PRIVILEGE_WRITE_VOLUME] = {"WRITE VOLUME", SECURABLE_VOLUME},
    [PRIVILEGE_USE_CATALOG] = {"USE CATALOG", SECURABLE_CATALOG},
    [PRIVILEGE_USE_SCHEMA] = {"USE SCHEMA", SECURABLE_SCHEMA},
    [PRIVILEGE_BROWSE] = {"BROWSE", SECURABLE_CATALOG},
    [PRIVILEGE_MANAGE] = {"MANAGE", SECURABLE_VOLUME, .outside_all = true},
    [PRIVILEGE_ALL] = {"ALL PRIVILEGES", SECURABLE_VOLUME},
    {"APPLY TAG", SECURABLE_VOLUME},
    {"CREATE SCHEMA", SECURABLE_CATALOG},
    {"CREATE FUNCTION", SECURABLE_SCHEMA},
    {"CREATE MATERIALIZED VIEW", SECURABLE_SCHEMA},
    {"CREATE MODEL", SECURABLE_SCHEMA},
    {"CREATE MODEL VERSION", SECURABLE_SCHEMA},
    {"CREATE TABLE", SECURABLE_SCHEMA},
    {"CREATE VOLUME", SECURABLE_SCHEMA},
    {"EXECUTE", SECURABLE_SCHEMA},
    {"EXTERNAL USE SCHEMA", SECURABLE_SCHEMA, .outside_all = true},
    {"MODIFY", SECURABLE_SCHEMA},
    {"REFRESH", SECURABLE_SCHEMA},
    {"SELECT", SECURABLE_SCHEMA},
    {"CREATE EXTERNAL TABLE", .home = "an external location"},
    {"CREATE EXTERNAL VOLUME", .home = "an external location"},
    {"CREATE FOREIGN SECURABLE", .home = "an external location"},
    {"CREATE MANAGED STORAGE", .home = "an external location"},
    {"EXTERNAL USE LOCATION", .outside_all = true, .home = "an external location"},
    {"READ FILES", .home = "an external location"},
    {"WRITE FILES", .home = "an external location"},
    {"CREATE FOREIGN CATALOG", .home = "a connection"},
    {"USE CONNECTION", .home = "a connection"},
    {"ACCESS", .home = "a service credential"},
    {"CREATE CATALOG"},
    {"CREATE CLEAN ROOM"},
    {"CREATE CONNECTION"},
    {"CREATE EXTERNAL LOCATION"},
    {"CREATE PROVIDER"},
    {"CREATE RECIPIENT"},
    {"CREATE SERVICE CREDENTIAL"},
    {"CREATE SHARE"},
    {"CREATE STORAGE CREDENTIAL"},
    {"MANAGE ALLOWLIST"},
    {"SET SHARE PERMISSION"},
    {"USE MARKETPLACE ASSETS"},
    {"USE PROVIDER"},
    {"USE RECIPIENT"},
    {"USE SHARE"},
};

static_assert(G_N_ELEMENTS(privileges) <= 64, "a PrivilegeSet has a bit for each");

const char *securable_kind_name(SecurableKind kind) {
    static const char *const names[] = {
        [SECURABLE_METASTORE] = "metastore",
        [SECURABLE_CATALOG] = "catalog",
        [SECURABLE_SCHEMA] = "schema",
        [SECURABLE_VOLUME] = "volume",
    };

    return names[kind];
}

const char *privilege_name(Privilege privilege) {
    return privileges[privilege].name;
}

PrivilegeSet privilege_sources(Privilege privilege) {
    return privilege_bit(privilege) |
           (privileges[privilege].outside_all ? 0 : privilege_bit(PRIVILEGE_ALL));
}

static char *sql_spelling(const char *text) {
    GString *name = g_string_new(NULL);

    for (const char *c = text; *c; c++) {
        if (*c != '_' && !g_ascii_isspace(*c))
            g_string_append_c(name, g_ascii_toupper(*c));
        else if (name->len > 0 && name->str[name->len - 1] != ' ')
            g_string_append_c(name, ' ');
    }
    return g_strchomp(g_string_free(name, FALSE));
}

static int refuse_unknown(const char *text, GError **error) {
    const char *names[G_N_ELEMENTS(privileges) + 1] = {0};

    for (size_t i = 0; i < G_N_ELEMENTS(privileges); i++)
        names[i] = privileges[i].name;

    /* "ALL" is too short to be near anything, and SQL users will try it. */
    g_autofree char *advice = spelling_suggest(
        g_ascii_strcasecmp(text, "all") == 0 ? privilege_name(PRIVILEGE_ALL) : text, names,
        "files take USE CATALOG, USE SCHEMA, READ VOLUME and WRITE VOLUME, each an item of its "
        "own");
    return error_set(error, EINVAL, "unknown privilege '%s'; %s", text, advice);
}

static int refuse_misplaced(Privilege privilege, SecurableKind kind, GError **error) {
    static const char *const homes[] = {
        [SECURABLE_METASTORE] = "the metastore",
        [SECURABLE_CATALOG] = "the catalog",
        [SECURABLE_SCHEMA] = "the schema or the catalog",
    };
    const char *home = privileges[privilege].home;

    return error_set(error, EINVAL, "%s cannot be granted on a %s; it belongs on %s%s",
                     privilege_name(privilege), securable_kind_name(kind),
                     home ? home : homes[privileges[privilege].lowest],
                     kind == SECURABLE_VOLUME ? ", and files take READ VOLUME and WRITE VOLUME"
                                              : "");
}

int privilege_parse(const char *text, SecurableKind kind, Privilege *privilege, GError **error) {
    g_autofree char *name = sql_spelling(text);

    for (size_t i = 0; i < G_N_ELEMENTS(privileges); i++) {
        if (!g_str_equal(name, privileges[i].name))
            continue;
        if (kind > privileges[i].lowest)
            return refuse_misplaced(i, kind, error);
        *privilege = i;
        return 0;
    }
    return refuse_unknown(text, error);
}
