/* A policy as a list of sentences, so that two can be compared. */

#include "decide.h"

static void add_grants(GPtrArray *facts, const Securable *securable) {
    GHashTableIter grants;
    gpointer grantee;

    g_hash_table_iter_init(&grants, securable->grants);
    while (g_hash_table_iter_next(&grants, &grantee, NULL)) {
        PrivilegeSet set = securable_granted(securable, grantee);

        for (Privilege privilege = 0; set; privilege++, set >>= 1)
            if (set & 1)
                g_ptr_array_add(facts, grant_statement((Need){privilege, securable}, grantee));
    }
}

static void add_securable(gpointer key, gpointer value, gpointer facts) {
    const Securable *securable = value;
    const char *kind = securable_kind_name(securable->kind);
    const Location *location = securable->location;
    const char *url = location               ? location->url.text
                      : securable->placement ? securable->placement->url.text
                                             : NULL;

    if (securable->kind != SECURABLE_METASTORE)
        g_ptr_array_add(facts, g_strdup_printf("%s %s exists", kind, securable->full_name));
    if (url)
        g_ptr_array_add(facts,
                        g_strdup_printf("%s %s is at %s%s", kind, securable->full_name, url,
                                        location && location->read_only ? ", read-only" : ""));
    if (securable->owner)
        g_ptr_array_add(facts, g_strdup_printf("%s %s is owned by %s", kind, securable->full_name,
                                               securable->owner->name));
    if (securable->grants)
        add_grants(facts, securable);
}

static void add_principal(GPtrArray *facts, const Policy *policy, const Principal *principal) {
    const char *name = principal->name;

    g_ptr_array_add(facts, g_strdup_printf("principal %s %s", name,
                                           policy->open ? "has every privilege" : "exists"));
    if (principal->is_admin)
        g_ptr_array_add(facts, g_strdup_printf("principal %s is an admin", name));

    for (guint i = 1; i < principal->identities->len; i++) {
        const Principal *group = principal->identities->pdata[i];

        if (group != policy->account_users)
            g_ptr_array_add(facts,
                            g_strdup_printf("principal %s is in group %s", name, group->name));
    }
}

static void add_user(gpointer uid, gpointer principal, gpointer facts) {
    g_ptr_array_add(facts, g_strdup_printf("uid %u acts as %s", GPOINTER_TO_UINT(uid),
                                           ((const Principal *)principal)->name));
}

static gint fact_compare(gconstpointer a, gconstpointer b) {
    return g_strcmp0(*(char *const *)a, *(char *const *)b);
}

GStrv policy_list_facts(const Policy *policy) {
    GPtrArray *facts = g_ptr_array_new();
    GHashTableIter principals;
    gpointer principal;

    g_hash_table_foreach(policy->securables, add_securable, facts);
    g_hash_table_foreach(policy->tables, add_securable, facts);
    g_hash_table_foreach(policy->locations, add_securable, facts);
    g_hash_table_foreach(policy->principals_by_user, add_user, facts);
    g_hash_table_iter_init(&principals, policy->principals);
    while (g_hash_table_iter_next(&principals, NULL, &principal))
        if (!((const Principal *)principal)->is_group)
            add_principal(facts, policy, principal);

    g_ptr_array_sort(facts, fact_compare);
    g_ptr_array_add(facts, NULL);
    return (GStrv)g_ptr_array_free(facts, FALSE);
}
