/* Puts a verdict into words, and a denial into the GRANT statements that would lift it. */

#include <string.h>

#include "decide.h"
#include "landfall/util/spelling.h"

static void append_quoted(GString *sql, const char *name) {
    g_string_append_c(sql, '`');
    for (const char *c = name; *c; c++) {
        if (*c == '`')
            g_string_append_c(sql, '`');
        g_string_append_c(sql, *c);
    }
    g_string_append_c(sql, '`');
}

static void append_identifier(GString *sql, const char *name) {
    bool plain = !g_ascii_isdigit(*name);

    for (const char *c = name; *c; c++)
        plain = plain && (g_ascii_isalnum(*c) || *c == '_');
    if (plain)
        g_string_append(sql, name);
    else
        append_quoted(sql, name);
}

char *grant_statement(Need need, const Principal *grantee) {
    g_autofree char *kind = g_ascii_strup(securable_kind_name(need.securable->kind), -1);
    g_auto(GStrv) names = g_strsplit(need.securable->full_name, ".", -1);
    GString *sql = g_string_new(NULL);

    g_string_printf(sql, "GRANT %s ON %s", privilege_name(need.privilege), kind);
    for (char **name = names; *name; name++) {
        g_string_append_c(sql, name == names ? ' ' : '.');
        append_identifier(sql, *name);
    }
    g_string_append(sql, " TO ");
    append_identifier(sql, grantee->name);
    return g_string_free(sql, FALSE);
}

/* What stands before item `index` in "a, b and c". */
static void append_separator(GString *text, size_t index, size_t count, const char *last) {
    if (index > 0)
        g_string_append(text, index + 1 == count ? last : ", ");
}

static void append_need(GString *text, const char *what, const Securable *securable) {
    g_string_append_printf(text, "%s %s %s", what, securable_kind_name(securable->kind),
                           securable->full_name);
}

static void explain_denial(const Principal *actor, Access access, const Securable *volume,
                           GString *reason, GStrvBuilder *fixes) {
    Need needs[MOST_NEEDS];
    size_t count = access_needs(access, volume, needs);
    size_t missing = 0;

    for (size_t i = 0; i < count; i++)
        if (!principal_meets(actor, needs[i], NULL))
            needs[missing++] = needs[i];

    g_string_printf(reason, "%s does not have ", actor->name);
    for (size_t i = 0; i < missing; i++) {
        g_autofree char *statement = grant_statement(needs[i], actor);

        append_separator(reason, i, missing, ", nor ");
        g_string_append(reason, privilege_name(needs[i].privilege));
        append_need(reason, " on", needs[i].securable);
        g_strv_builder_add(fixes, statement);
    }
}

static char *describe_basis(const Principal *actor, Basis basis) {
    GString *text = g_string_new(basis.by_ownership ? NULL : privilege_name(basis.granted));

    append_need(text, basis.by_ownership ? "ownership of" : " on", basis.securable);
    if (basis.holder != actor)
        g_string_append_printf(text, " (through group %s)", basis.holder->name);
    return g_string_free(text, FALSE);
}

static void explain_permission(const Principal *actor, Access access, const Securable *volume,
                               GString *reason) {
    g_autoptr(GPtrArray) bases = g_ptr_array_new_with_free_func(g_free);
    Need needs[MOST_NEEDS];
    size_t count = access_needs(access, volume, needs);

    for (size_t i = 0; i < count; i++) {
        Basis basis;
        if (!principal_meets(actor, needs[i], &basis))
            continue;

        /* One ownership, or one ALL PRIVILEGES, can meet several needs. */
        g_autofree char *text = describe_basis(actor, basis);
        if (!g_ptr_array_find_with_equal_func(bases, text, g_str_equal, NULL))
            g_ptr_array_add(bases, g_steal_pointer(&text));
    }

    g_string_printf(reason, "%s has ", actor->name);
    for (guint i = 0; i < bases->len; i++) {
        append_separator(reason, i, bases->len, " and ");
        g_string_append(reason, bases->pdata[i]);
    }
}

/* Level by level, so that a long shared start does not make two unlike names seem close. */
static char *find_nearest_visible(const Policy *policy, const char *principal, const char *volume) {
    g_auto(GStrv) names = g_strsplit(volume, ".", -1);
    g_autoptr(GString) found = g_string_new(NULL);

    if (g_strv_length(names) != SECURABLE_VOLUME)
        return NULL;

    for (char **name = names; *name; name++) {
        g_auto(GStrv) visible = policy_list(policy, principal, found->str);
        const char *const *choices = (const char *const *)visible;
        const char *nearest =
            g_strv_contains(choices, *name) ? *name : spelling_nearest(*name, choices);

        if (!nearest)
            return NULL;
        g_string_append_printf(found, "%s%s", found->len > 0 ? "." : "", nearest);
    }
    return g_strdup(found->str);
}

static void explain_absence(const Policy *policy, const char *principal, const char *volume,
                            GString *reason) {
    g_autofree char *nearest = find_nearest_visible(policy, principal, volume);

    g_string_printf(reason, "volume %s does not exist", volume);
    if (nearest)
        g_string_append_printf(reason, "; did you mean %s?", nearest);
}

static void explain_stranger(const char *principal, Access access, const char *volume,
                             GString *reason) {
    g_string_printf(
        reason, "%s is not a principal of the policy, so does not have %s on volume %s",
        principal ? principal : "the caller",
        privilege_name(access == ACCESS_WRITE ? PRIVILEGE_WRITE_VOLUME : PRIVILEGE_READ_VOLUME),
        volume);
}

Explanation policy_explain(const Policy *policy, const char *principal, Access access,
                           const char *volume) {
    Verdict verdict = policy_check(policy, principal, access, volume);
    const Principal *actor = policy_actor(policy, principal);
    g_autoptr(GStrvBuilder) fixes = g_strv_builder_new();
    GString *reason = g_string_new(NULL);

    if (!actor)
        explain_stranger(principal, access, volume, reason);
    else if (verdict == VERDICT_NO_SUCH_OBJECT)
        explain_absence(policy, principal, volume, reason);
    else if (verdict == VERDICT_DENIED)
        explain_denial(actor, access, policy_securable(policy, volume), reason, fixes);
    else if (policy->open && actor->is_admin)
        g_string_printf(reason, "%s has every privilege, since there is no policy file", principal);
    else
        explain_permission(actor, access, policy_securable(policy, volume), reason);
    return (Explanation){verdict, g_string_free(reason, FALSE), g_strv_builder_end(fixes)};
}

void explanation_clear(Explanation *explanation) {
    g_clear_pointer(&explanation->reason, g_free);
    g_clear_pointer(&explanation->fixes, g_strfreev);
}
