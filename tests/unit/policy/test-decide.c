#include "policy-text.h"

#define ORDERS "main.landing.orders"
#define GRANT(principal, privileges) \
    "grants: [{principal: " principal ", privileges: [" privileges "]}]"
#define USE GRANT("etl", "USE CATALOG, USE SCHEMA")

/* The arguments are the keys of the catalog, the schema and the volume of ORDERS. */
static Policy *policy_with(const char *catalog, const char *schema, const char *volume) {
    g_autofree char *text = g_strdup_printf(
        "principals: {etl: , other: , boss: }\n"
        "groups: {team: [etl], staff: [team], everyone: [account users], bosses: [boss]}\n"
        "admins: [bosses]\n"
        "catalogs: {main: {schemas: {landing: {volumes: {secret: , orders: {%s}}, %s}}, %s}}",
        volume, schema, catalog);

    return policy_from_text(text);
}

static void assert_listing(const Policy *policy, const char *principal, const char *parent,
                           const char *expected) {
    g_auto(GStrv) names = policy_list(policy, principal, parent);
    g_autofree char *joined = g_strjoinv(" ", names);

    assert_string_equal(joined, expected);
}

static void access_and_sight_follow_unity_catalog(void **state) {
    /* What etl may do, and then which of the catalog, the schema and the volume it sees. */
    static const char *const cases[][4] = {
        {"-- ---", "", "", ""},
        {"-- cs-", USE, "", ""},
        {"r- csv", USE, "", GRANT("etl", "READ VOLUME")},
        {"-- cs-", USE, "", GRANT("etl", "WRITE VOLUME")},
        {"rw csv", USE, "", GRANT("etl", "READ VOLUME, WRITE VOLUME")},
        {"-- cs-", USE, "", GRANT("other", "ALL PRIVILEGES")},
        {"-- c--", GRANT("etl", "USE CATALOG"), "", GRANT("etl", "ALL PRIVILEGES")},
        {"-- ---", "", GRANT("etl", "ALL PRIVILEGES"), ""},
        {"rw csv", GRANT("etl", "USE CATALOG"), GRANT("etl", "ALL PRIVILEGES"), ""},
        {"rw csv", GRANT("etl", "ALL PRIVILEGES"), "", ""},
        {"rw csv", USE, GRANT("team", "READ VOLUME"), GRANT("staff", "WRITE VOLUME")},
        {"r- csv", USE, GRANT("account users", "READ VOLUME"), ""},
        {"r- csv", USE, GRANT("everyone", "READ VOLUME"), ""},
        {"-- cs-", USE, GRANT("etl", "SELECT, MODIFY, CREATE VOLUME, APPLY TAG"), ""},
        {"-- csv", USE, "", GRANT("etl", "MANAGE")},
        {"-- csv", GRANT("etl", "MANAGE"), "", ""},
        {"-- csv", GRANT("etl", "BROWSE"), "", ""},
        {"-- ---", "", "", "owner: etl"},
        {"rw csv", USE, "", "owner: staff"},
        {"-- csv", "owner: etl", "owner: etl", ""},
        {"-- csv", "owner: etl", "", "owner: etl"},
        {"r- csv", "owner: etl", "owner: team", GRANT("etl", "READ VOLUME")},
    };

    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autoptr(Policy) policy = policy_with(cases[i][1], cases[i][2], cases[i][3]);
        const char actual[] = {
            policy_check(policy, "etl", ACCESS_READ, ORDERS) == VERDICT_ALLOWED ? 'r' : '-',
            policy_check(policy, "etl", ACCESS_WRITE, ORDERS) == VERDICT_ALLOWED ? 'w' : '-',
            ' ',
            policy_can_see(policy, "etl", "main") ? 'c' : '-',
            policy_can_see(policy, "etl", "main.landing") ? 's' : '-',
            policy_can_see(policy, "etl", ORDERS) ? 'v' : '-',
            '\0',
        };

        if (!g_str_equal(actual, cases[i][0]))
            fail_msg("case %zu gives \"%s\", not \"%s\"", i, actual, cases[i][0]);
    }
}

static void an_admin_sees_everything_and_reads_nothing(void **state) {
    g_autoptr(Policy) policy = policy_with(USE, "", GRANT("etl", "READ VOLUME"));

    assert_true(policy_is_admin(policy, "boss"));
    assert_false(policy_is_admin(policy, "etl"));
    assert_int_equal(policy_check(policy, "boss", ACCESS_READ, ORDERS), VERDICT_DENIED);
    assert_listing(policy, "boss", "", "main");
    assert_listing(policy, "boss", "main.landing", "orders secret");
    assert_listing(policy, "etl", "main.landing", "orders");
    assert_listing(policy, "other", "", "");
    assert_listing(policy, "boss", "missing", "");
}

static void only_a_declared_principal_can_act(void **state) {
    static const char *const strangers[] = {NULL, "gone", "team", "account users"};
    g_autoptr(Policy) policy = policy_with(GRANT("account users", "ALL PRIVILEGES"), "", "");

    for (size_t i = 0; i < G_N_ELEMENTS(strangers); i++) {
        g_auto(Explanation) why = policy_explain(policy, strangers[i], ACCESS_READ, ORDERS);

        assert_int_equal(why.verdict, VERDICT_DENIED);
        assert_contains(why.reason, "is not a principal of the policy");
        assert_null(why.fixes[0]);
        assert_listing(policy, strangers[i], "", "");
        assert_false(policy_is_admin(policy, strangers[i]));
    }
    assert_int_equal(policy_check(policy, "etl", ACCESS_READ, "main.landing"),
                     VERDICT_NO_SUCH_OBJECT);
}

static void assert_explained(const Policy *policy, const char *principal, const char *volume,
                             Verdict verdict, const char *reason, const char *fixes) {
    g_auto(Explanation) why = policy_explain(policy, principal, ACCESS_WRITE, volume);
    g_autofree char *joined = g_strjoinv("; ", why.fixes);

    assert_int_equal(why.verdict, verdict);
    assert_string_equal(why.reason, reason);
    assert_string_equal(joined, fixes);
}

static void a_denial_names_every_missing_privilege(void **state) {
    g_autoptr(Policy) policy = policy_with(GRANT("etl", "USE CATALOG"), "", "owner: etl");
    g_autoptr(Policy) odd =
        policy_from_text("principals: {etl@example.com: }\n"
                         "catalogs: {1st: {schemas: {raw-data: {volumes: {a`b: {" GRANT(
                             "etl@example.com", "WRITE VOLUME") "}}}}}}");

    assert_explained(policy, "etl", ORDERS, VERDICT_DENIED,
                     "etl does not have USE SCHEMA on schema main.landing",
                     "GRANT USE SCHEMA ON SCHEMA main.landing TO etl");
    assert_explained(odd, "etl@example.com", "1st.raw-data.a`b", VERDICT_DENIED,
                     "etl@example.com does not have USE CATALOG on catalog 1st, USE SCHEMA on "
                     "schema 1st.raw-data, nor READ VOLUME on volume 1st.raw-data.a`b",
                     "GRANT USE CATALOG ON CATALOG `1st` TO `etl@example.com`; "
                     "GRANT USE SCHEMA ON SCHEMA `1st`.`raw-data` TO `etl@example.com`; "
                     "GRANT READ VOLUME ON VOLUME `1st`.`raw-data`.`a``b` TO `etl@example.com`");
}

static void a_permission_names_its_grants_and_groups(void **state) {
    g_autoptr(Policy) policy =
        policy_with("owner: etl", GRANT("team", "USE SCHEMA"), GRANT("staff", "ALL PRIVILEGES"));

    assert_explained(policy, "etl", ORDERS, VERDICT_ALLOWED,
                     "etl has ownership of catalog main, USE SCHEMA on schema main.landing "
                     "(through group team) and ALL PRIVILEGES on volume " ORDERS
                     " (through group staff)",
                     "");
}

static void a_misspelt_volume_suggests_only_what_may_be_seen(void **state) {
    static const char *const cases[][3] = {
        {"etl", "main.landing.ordrs", "; did you mean " ORDERS "?"},
        {"etl", "mian.landng.orders", "; did you mean " ORDERS "?"},
        {"etl", "main.landing.other", ""},
        {"etl", "main.landing.secrt", ""},
        {"boss", "main.landing.secrt", "; did you mean main.landing.secret?"},
    };
    g_autoptr(Policy) policy = policy_with(USE, "", "owner: etl");

    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autofree char *reason =
            g_strdup_printf("volume %s does not exist%s", cases[i][1], cases[i][2]);

        assert_explained(policy, cases[i][0], cases[i][1], VERDICT_NO_SUCH_OBJECT, reason, "");
    }
}

static void with_no_file_each_principal_has_every_privilege(void **state) {
    PolicyDraft *draft = policy_draft_new_open();
    g_auto(VolumePath) volume = {0};

    assert_int_equal(volume_path_parse_name(ORDERS, &volume, NULL), 0);
    assert_true(policy_draft_add_principal(draft, "me"));
    assert_false(policy_draft_add_principal(draft, "ME"));
    assert_true(policy_draft_add_volume(draft, &volume));
    assert_false(policy_draft_add_volume(draft, &volume));

    g_autoptr(Policy) policy = policy_draft_finish(draft);
    assert_explained(policy, "me", ORDERS, VERDICT_ALLOWED,
                     "me has every privilege, since there is no policy file", "");
    assert_listing(policy, "me", "main", "default landing");
    assert_true(policy_is_admin(policy, "me"));
    assert_int_equal(policy_check(policy, NULL, ACCESS_READ, ORDERS), VERDICT_DENIED);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(access_and_sight_follow_unity_catalog),
        cmocka_unit_test(an_admin_sees_everything_and_reads_nothing),
        cmocka_unit_test(only_a_declared_principal_can_act),
        cmocka_unit_test(a_denial_names_every_missing_privilege),
        cmocka_unit_test(a_permission_names_its_grants_and_groups),
        cmocka_unit_test(a_misspelt_volume_suggests_only_what_may_be_seen),
        cmocka_unit_test(with_no_file_each_principal_has_every_privilege),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
