#include "policy-text.h"

#include "landfall/util/glob.h"

/* Each puts its argument on line 2, at column 2. */
#define IN_CATALOG(text) "{principals: {etl: }, catalogs: {c: {\n " text "}}}"
#define IN_VOLUME(text) \
    "{principals: {etl: }, catalogs: {c: {schemas: {s: {volumes: {v: {\n " text "}}}}}}}"
#define PRIVILEGES(names) "grants: [{principal: etl, privileges: [" names "]}]"

static void assert_refused(const char *text, const char *place, const char *cause) {
    g_autoptr(PolicyDraft) draft = NULL;
    g_autoptr(GError) error = NULL;

    if (draft_from_text(text, &draft, &error) != -EINVAL)
        fail_msg("not refused: %.200s", text);
    assert_null(draft);
    assert_contains(error->message, place);
    assert_contains(error->message, cause);
}

static void mistakes_about_principals_get_a_place_and_a_cause(void **state) {
    static const char *const cases[][3] = {
        {"# nothing", ":1:1:", "the policy file is empty"},
        {"[a]", ":1:1:", "expected a map"},
        {"principles: {}", ":1:1:", "did you mean 'principals'?"},
        {"principals: [a]", ":1:13:", "'principals' must be a map"},
        {"principals: {a: {os_user: [1]}}", ":1:18:", "did you mean 'os_users'?"},
        {"principals: {a: {os_users: 1}}", ":1:28:", "'os_users' must be a list"},
        {"principals: {a: {os_users: [-1]}}", ":1:29:", "from 0 to 4294967294"},
        {"principals: {a: {os_users: ['4294967296']}}", ":1:29:", "from 0 to 4294967294"},
        {"principals: {a: {os_users: [~]}}", ":1:29:", "there is nothing here"},
        {"principals:\n a: {os_users: [0]}\n b: {os_users: [root]}",
         ":3:17:", "uid 0 already belongs to 'a' (line 2)"},
        {"principals:\n etl:\n ETL:", ":3:2:", "already declared at line 2, column 2"},
        {"principals: {a: }\ngroups: {a: []}", ":2:10:", "already declared at line 1"},
        {"principals: {'': }", ":1:14:", "a name must have"},
        {"principals: {\"a\\nb\": }", ":1:14:", "no control character"},
        {"groups: {Account Users: []}", ":1:10:", "is built in"},
        {"groups: {g: [nobody]}", ":1:14:", "unknown principal 'nobody'; declare it"},
        {"groups: {g: [g]}", ":1:10:", "(g > g)"},
        {"groups: {z: [], a: [b], b: [c, z], c: [a]}", ":1:17:", "(a > b > c > a)"},
        {"principals: {root: }\nadmins: [rooot]", ":2:10:", "did you mean 'root'?"},
        {"admins: [users]", ":1:10:", "did you mean 'account users'?"},
    };

    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++)
        assert_refused(cases[i][0], cases[i][1], cases[i][2]);
}

static void mistakes_about_securables_get_a_place_and_a_cause(void **state) {
    static const char *const cases[][3] = {
        {"catalogs: {a.b: }", ":1:12:", "cannot hold a period"},
        {"catalogs: {É: , é: }", ":1:17:", "already declared at line 1, column 12"},
        {"external_locations: {a: {}}", ":1:22:", "'a' needs a url"},
        {"notification_destinations: {a: {}}", ":1:29:", "either a url or a url_env"},
        {"notification_destinations: {a: {url: 'http://h', url_env: U}}", ":1:29:", "not both"},
        {"notification_destinations: {a: {url: 'file:///etc/passwd'}}", ":1:38:", "no HTTP url"},
        {"notification_destinations: {a: {url: \"http://h/\\r\\nx\"}}", ":1:38:", "no HTTP url"},
        {"notification_destinations: {a: {secret_env: whsec_abcd}}", ":1:45:", "not its value"},
        {"notification_destinations: {a: {format: teams}}", ":1:41:", "webhook or slack"},
        {IN_CATALOG("schemas: {s: {tables: [t]}}"), ":2:24:", "'tables' must be a map"},
        {IN_VOLUME("storage_location: x"), ":2:20:", "'x' is not a url"},
        {IN_CATALOG("volumes: {}"), ":2:2:", "the keys here are owner, grants, schemas"},
        {IN_CATALOG("owner: elt"), ":2:9:", "did you mean 'etl'?"},
        {IN_CATALOG("owner: [etl]"), ":2:9:", "not a list"},
        {IN_CATALOG("grants: [{principal: etl}]"), ":2:11:", "has no 'privileges'"},
        {IN_CATALOG("grants: [~]"), ":2:11:", "has no 'principal'"},
        {IN_CATALOG(PRIVILEGES("read_volumes")), ":2:41:", "did you mean 'READ VOLUME'?"},
        {IN_CATALOG(PRIVILEGES("write")), ":2:41:", "did you mean 'WRITE VOLUME'?"},
        {IN_CATALOG(PRIVILEGES("ALL")), ":2:41:", "did you mean 'ALL PRIVILEGES'?"},
        {IN_CATALOG(PRIVILEGES("READ FILES")), ":2:41:", "belongs on an external location"},
        {IN_CATALOG(PRIVILEGES("CREATE CATALOG")), ":2:41:", "belongs on the metastore"},
        {IN_VOLUME(PRIVILEGES("USE SCHEMA")), ":2:41:", "belongs on the schema or the catalog"},
        {IN_VOLUME(PRIVILEGES("BROWSE")), ":2:41:", "BROWSE cannot be granted on a volume"},
        {IN_VOLUME("strict: maybe"), ":2:10:", "true or false"},
        {IN_VOLUME("temporary_names: ['a/*.tmp']"), ":2:20:", "matched against one name"},
        {IN_VOLUME("temporary_names: ['[a']"), ":2:20:", "[ with no ]"},
    };

    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++)
        assert_refused(cases[i][0], cases[i][1], cases[i][2]);
}

static void names_and_privileges_are_read_in_any_case_and_grants_add_up(void **state) {
    g_autoptr(Policy) policy =
        policy_from_text("principals: {Etl: {comment: loads}}\n"
                         "catalogs:\n"
                         "  Main:\n"
                         "    schemas: {S: {volumes: {V: {comment: raw}}}}\n"
                         "    grants:\n"
                         "      - {principal: ETL, privileges: [use_catalog, Use  Schema]}\n"
                         "      - {principal: etl, privileges: [' READ_VOLUME ', CREATE_TABLE]}\n");
    const char *principal = NULL;

    assert_int_equal(policy_find_principal(policy, "eTL", &principal, NULL), 0);
    assert_ptr_equal(principal, g_intern_string("Etl"));
    assert_int_equal(policy_check(policy, principal, ACCESS_READ, "main.s.v"), VERDICT_ALLOWED);
    assert_true(policy_has_securable(policy, "main.s"));
    assert_false(policy_has_securable(policy, ""));
    assert_int_equal(policy_find_principal(policy, "account users", &principal, NULL), -EINVAL);
}

static void users_go_by_name_or_uid_and_a_missing_name_is_passed_over(void **state) {
    PolicyDraft *draft = NULL;
    uid_t uid = 1;

    assert_int_equal(draft_from_text("principals:\n"
                                     "  a: {os_users: [no-such-user, root, '61001', 61002, 0]}\n"
                                     "  b: {}\n",
                                     &draft, NULL),
                     0);
    assert_int_equal(policy_draft_assign_user(draft, 61002, "b", NULL), 0);
    assert_int_equal(policy_draft_assign_user(draft, 61003, "c", NULL), -ENOENT);

    g_autoptr(Policy) policy = policy_draft_finish(draft);
    assert_string_equal(policy_principal_of_user(policy, 0), "a");
    assert_string_equal(policy_principal_of_user(policy, 61001), "a");
    assert_string_equal(policy_principal_of_user(policy, 61002), "b");
    assert_null(policy_principal_of_user(policy, 61003));
    assert_false(policy_first_user(policy, "b", &uid));
    assert_true(policy_first_user(policy, "a", &uid));
    assert_int_equal(uid, 0);
}

static void a_volume_keeps_its_settings(void **state) {
    g_autoptr(Policy) policy =
        policy_from_text("catalogs: {c: {schemas: {s: {volumes: {\n"
                         "  plain: , none: {temporary_names: [], strict: true},\n"
                         "  own: {require_close: 'true', temporary_names: ['*.part', wip/]}}}}}}");
    const VolumeSettings *plain = policy_volume_settings(policy, "c.s.plain");
    const VolumeSettings *none = policy_volume_settings(policy, "c.s.none");
    const VolumeSettings *own = policy_volume_settings(policy, "c.s.own");

    assert_true(!plain->strict && !plain->require_close);
    assert_true(!plain->temporary_files && !plain->temporary_folders);
    assert_true(none->strict && !none->require_close);
    assert_int_equal(none->temporary_files->len + none->temporary_folders->len, 0);
    assert_true(own->require_close);
    assert_string_equal(glob_pattern(own->temporary_files->pdata[0]), "*.part");
    assert_string_equal(glob_pattern(own->temporary_folders->pdata[0]), "wip");
    assert_null(policy_volume_settings(policy, "c.s"));
}

static char *chain_of_groups(int length) {
    GString *text = g_string_new("principals: {g0: }\ngroups:\n");

    for (int i = 1; i <= length; i++)
        g_string_append_printf(text, "  g%d: [g%d]\n", i, i - 1);
    g_string_append_printf(text, "admins: [g%d]\n", length);
    return g_string_free(text, FALSE);
}

static void groups_nest_deeply_up_to_a_limit(void **state) {
    g_autofree char *deep = chain_of_groups(200);
    g_autofree char *too_deep = chain_of_groups(4000);
    g_autoptr(Policy) policy = policy_from_text(deep);

    assert_true(policy_is_admin(policy, "g0"));
    assert_refused(too_deep, "p.yaml:", "nested memberships");
}

static void the_number_of_principals_is_limited(void **state) {
    g_autoptr(GString) text = g_string_new("principals:\n");

    for (int i = 0; i <= 100000; i++)
        g_string_append_printf(text, "  p%d:\n", i);
    assert_refused(text->str, "p.yaml:1:1:", "more than 100000 principals");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(mistakes_about_principals_get_a_place_and_a_cause),
        cmocka_unit_test(mistakes_about_securables_get_a_place_and_a_cause),
        cmocka_unit_test(names_and_privileges_are_read_in_any_case_and_grants_add_up),
        cmocka_unit_test(users_go_by_name_or_uid_and_a_missing_name_is_passed_over),
        cmocka_unit_test(a_volume_keeps_its_settings),
        cmocka_unit_test(groups_nest_deeply_up_to_a_limit),
        cmocka_unit_test(the_number_of_principals_is_limited),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
