/* A policy's principals and groups, by their names and by their OS users. */

#include <string.h>

#include "landfall/util/spelling.h"
#include "model.h"

char *principal_key(const char *name, bool is_group) {
    g_autofree char *folded = securable_name_fold(name);

    return g_strconcat(is_group ? "group " : "principal ", folded, NULL);
}

const Principal *policy_principal_by_key(const Policy *policy, const char *key) {
    const char *space = strchr(key, ' ');
    const Principal *found =
        space ? g_hash_table_lookup(policy->principals_by_folded_name, space + 1) : NULL;

    return found && g_str_equal(found->key, key) ? found : NULL;
}

Principal *policy_declare_principal(Policy *policy, const char *name, bool is_group) {
    Principal *principal = g_new0(Principal, 1);

    principal->name =
        is_group ? g_string_chunk_insert(policy->group_names, name) : g_intern_string(name);
    principal->key = principal_key(name, is_group);
    principal->is_group = is_group;
    principal->identities = g_ptr_array_new();
    g_ptr_array_add(principal->identities, principal);
    g_hash_table_insert(policy->principals, (char *)principal->name, principal);
    g_hash_table_insert(policy->principals_by_folded_name, securable_name_fold(name), principal);
    return principal;
}

Principal *policy_lookup_principal(const Policy *policy, const char *name) {
    g_autofree char *folded = securable_name_fold(name);

    return g_hash_table_lookup(policy->principals_by_folded_name, folded);
}

const Principal *policy_actor(const Policy *policy, const char *name) {
    const Principal *principal = name ? g_hash_table_lookup(policy->principals, name) : NULL;

    return principal && !principal->is_group ? principal : NULL;
}

bool policy_is_member(const Policy *policy, const char *principal, const char *name) {
    const Principal *actor = policy_actor(policy, principal);

    return actor &&
           g_ptr_array_find(actor->identities, policy_lookup_principal(policy, name), NULL);
}

bool policy_has_group(const Policy *policy, const char *name) {
    const Principal *found = policy_lookup_principal(policy, name);

    return found && found->is_group;
}

bool policy_has_principal(const Policy *policy, const char *principal) {
    return policy_actor(policy, principal) != NULL;
}

int policy_refuse_principal(const Policy *policy, const char *name, bool with_groups,
                            GError **error) {
    g_autoptr(GPtrArray) names = g_ptr_array_new();
    GHashTableIter iterator;
    Principal *principal = NULL;

    g_hash_table_iter_init(&iterator, policy->principals);
    while (g_hash_table_iter_next(&iterator, NULL, (void **)&principal))
        if (with_groups || !principal->is_group)
            g_ptr_array_add(names, (char *)principal->name);
    g_ptr_array_add(names, NULL);

    g_autofree char *advice = spelling_suggest(name, (const char *const *)names->pdata,
                                               "declare it under 'principals' in the policy file");
    return error_set(error, ENOENT, "unknown principal '%s'; %s", name, advice);
}

int policy_find_principal(const Policy *policy, const char *name, const char **principal,
                          GError **error) {
    const Principal *found = policy_lookup_principal(policy, name);

    if (!found)
        return policy_refuse_principal(policy, name, false, error);
    if (found->is_group)
        return error_set(error, EINVAL,
                         "'%s' is a group, which cannot act; name one of its members", name);
    *principal = found->name;
    return 0;
}

const char *policy_principal_of_user(const Policy *policy, uid_t uid) {
    const Principal *principal =
        g_hash_table_lookup(policy->principals_by_user, GUINT_TO_POINTER(uid));

    return principal ? principal->name : NULL;
}

bool policy_first_user(const Policy *policy, const char *principal, uid_t *uid) {
    const Principal *actor = policy_actor(policy, principal);

    if (!actor || !actor->has_user)
        return false;
    *uid = actor->first_user;
    return true;
}
