/* Loads a set of jobs, and holds it against a policy. */

#include "bundle/securables.h"
#include "grants.h"
#include "job-calls.h"
#include "job-files.h"
#include "job-set-private.h"
#include "kinds/mock-task.h"
#include "landfall/locations.h"
#include "landfall/util/log.h"
#include "landfall/util/text.h"
#include "objections.h"
#include "pause-status.h"

void job_set_free(JobSet *jobs) {
    if (!jobs)
        return;
    g_hash_table_unref(jobs->by_key);
    g_ptr_array_unref(jobs->jobs);
    g_ptr_array_unref(jobs->warnings);
    g_ptr_array_unref(jobs->securables);
    g_free(jobs);
}

static int job_set_add(JobSet *jobs, Reading *reading, const JobSources *sources, Value *settings,
                       GError **error) {
    Job *job;

    if (g_str_has_prefix(settings->key, STORED_KEY_PREFIX))
        return place_error(settings->key_place, error,
                           "keys that start with '" STORED_KEY_PREFIX
                           "' are for jobs made through the API; rename this job");
    if (sources->unpause)
        job_unpause_triggers(settings);
    int r = job_read(reading, settings->key, settings, &job, error);
    if (r < 0)
        return r;

    if (sources->strict)
        job_object_to_limits(reading, settings);
    g_ptr_array_add(jobs->jobs, job);
    g_hash_table_insert(jobs->by_key, job->key, job);
    return 0;
}

int job_set_load(const JobSources *sources, JobSet **result, GError **error) {
    g_autoptr(JobSet) jobs = g_new0(JobSet, 1);
    g_autoptr(GPtrArray) objections = g_ptr_array_new_with_free_func(g_free);
    g_auto(Definitions) definitions = {0};

    definitions_init(&definitions);
    jobs->securables = g_ptr_array_ref(definitions.securables);
    jobs->jobs = g_ptr_array_new_with_free_func((GDestroyNotify)job_unref);
    jobs->by_key = g_hash_table_new(g_str_hash, g_str_equal);
    jobs->warnings = g_ptr_array_new_with_free_func(g_free);
    jobs->strict = sources->strict;
    Reading reading = {
        .strict = sources->strict,
        .warnings = jobs->warnings,
        .objections = objections,
        .tasks = sources->tasks,
    };

    int r = job_files_read(&reading, sources, &definitions, error);
    for (GTreeNode *node = g_tree_node_first(definitions.jobs); r >= 0 && node;
         node = g_tree_node_next(node))
        r = job_set_add(jobs, &reading, sources, g_tree_node_value(node), error);
    /* With no files, --mock can only be meant for jobs that the API will bring. */
    if (r >= 0 && sources->paths && *sources->paths)
        r = mocks_check(&sources->tasks, definitions.jobs, error);
    if (r >= 0)
        r = jobs_check_calls(&reading, jobs->jobs, error);
    if (r >= 0)
        r = objections_raise(&reading, error);
    if (r < 0)
        return r;

    g_ptr_array_add(jobs->warnings, NULL);
    *result = g_steal_pointer(&jobs);
    return 0;
}

json_t *job_set_describe(const JobSet *jobs, const char *default_run_as) {
    json_t *list = json_array();

    for (guint i = 0; i < jobs->jobs->len; i++) {
        const Job *job = jobs->jobs->pdata[i];
        json_t *tasks = json_array();

        for (guint j = 0; j < job->tasks->len; j++)
            json_array_append_new(tasks, text_to_json(((const Task *)job->tasks->pdata[j])->key));
        json_array_append_new(list,
                              json_pack("{so so so so so so sb so}", "key", text_to_json(job->key),
                                        "name", text_to_json(job->name), "run_as",
                                        text_to_json(job->run_as ? job->run_as : default_run_as),
                                        "url", text_to_json(job->watch ? job->watch->url : NULL),
                                        "tables", table_watch_to_json(job->tables), "calendar",
                                        text_to_json(job->calendar.summary), "paused", job->paused,
                                        "tasks", tasks));
    }
    return list;
}

const char *const *job_set_warnings(const JobSet *jobs) {
    return (const char *const *)jobs->warnings->pdata;
}

void job_set_declare_locations(const JobSet *jobs, PolicyDraft *draft) {
    securables_declare_locations(jobs->securables, draft);
}

void job_set_declare(const JobSet *jobs, PolicyDraft *draft) {
    securables_declare(jobs->securables, draft);
}

void job_set_imply(const JobSet *jobs, PolicyDraft *draft) {
    for (guint i = 0; i < jobs->jobs->len; i++) {
        const Job *job = jobs->jobs->pdata[i];
        g_auto(VolumePath) path = {0};

        if (job->run_as && policy_draft_add_principal(draft, job->run_as))
            log_info("%s: made the principal %s, whom the job runs as", job->key, job->run_as);
        if (job->tables)
            table_watch_imply(job->tables, job->key, draft);
        if (job->watch && job->watch->volume && !jobs->strict &&
            volume_path_parse_name(job->watch->volume, &path, NULL) >= 0 &&
            policy_draft_add_volume(draft, &path))
            log_info("%s: made the volume %s, which the job watches", job->key, path.full_name);
    }
}

/* READ FILES must not show what a volume's or a table's grants decide on. */
static char *url_explain_denial(const char *text, const Policy *policy, const char *run_as) {
    g_auto(Url) url = {0};

    (void)url_parse(text, &url, NULL);
    Governor governor = policy_govern(policy, &url);
    if (governor.location && governor.volume)
        return g_strdup_printf("%s has become part of the volume %s. To follow it there, reload.",
                               text, governor.volume->full_name);
    if (governor.location && governor.covers)
        return g_strdup_printf(
            "%s holds the storage of %s, which has grants of its own. Watch that by its name, or "
            "a folder beside it.",
            text, governor.covers->full_name);

    g_auto(Explanation) explanation = policy_explain_url(policy, run_as, ACCESS_READ, &url);
    return explanation.verdict == VERDICT_ALLOWED ? NULL : explanation_text(&explanation);
}

char *watch_explain_denial(const Watch *watch, const Policy *policy, const char *run_as) {
    if (!watch->volume)
        return url_explain_denial(watch->folder, policy, run_as);
    if (policy_check(policy, run_as, ACCESS_READ, watch->volume) == VERDICT_ALLOWED)
        return NULL;

    g_auto(Explanation) explanation = policy_explain(policy, run_as, ACCESS_READ, watch->volume);
    return explanation_text(&explanation);
}

static int job_check(const Job *job, const Policy *policy, const char *default_run_as, bool strict,
                     GError **error) {
    const char *run_as = default_run_as;
    const Watch *watch = job->watch;

    if (job->run_as && policy_find_principal(policy, job->run_as, &run_as, error) < 0) {
        g_prefix_error(error, "the run_as of job '%s': ", job->key);
        return place_prefix_error(job->run_as_place, error);
    }
    if (!run_as)
        return place_error(job->place, error,
                           "job '%s' has no run_as, and the policy gives the daemon's user no "
                           "principal; add `run_as: {user_name: NAME}`, or pass --as NAME",
                           job->key);
    if (job->tables)
        return table_watch_check(job->tables, job->key, policy, run_as, strict, error);

    if (watch)
        watch_place(job->watch, policy);
    g_autofree char *denial = watch ? watch_explain_denial(watch, policy, run_as) : NULL;
    if (!denial)
        return 0;
    if (watch->volume && !policy_has_securable(policy, watch->volume))
        return place_error(watch->place, error,
                           "job '%s' watches %s, which is in no volume: %s Declare it in the "
                           "policy, or pass --volume %s",
                           job->key, watch->url, denial, watch->volume);
    return place_error(watch->place, error, "job '%s' runs as %s, who cannot read %s: %s", job->key,
                       run_as, watch->url, denial);
}

int job_check_policy(const Job *job, const Policy *policy, bool strict, GError **error) {
    int r = job_check(job, policy, NULL, strict, error);

    return r < 0 ? r : alert_rules_check(job->alerts, policy, error);
}

/* A workspace has many users that a local policy has no need of. */
static void job_warn_of_grants(const Job *job, const Policy *policy) {
    for (size_t i = 0; !policy_is_open(policy) && i < json_array_size(job->grants); i++) {
        g_autoptr(GError) problem = NULL;

        if (grant_check(json_array_get(job->grants, i), policy, &problem) < 0)
            log_warning("%s: a permission has no effect: %s", job->key, problem->message);
    }
}

static bool job_has_same_access(const Job *job, const JobSet *running) {
    const Job *old = running ? g_hash_table_lookup(running->by_key, job->key) : NULL;

    return old && old->run_as == job->run_as && table_watch_same_tables(old->tables, job->tables) &&
           g_strcmp0(old->watch ? old->watch->folder : NULL,
                     job->watch ? job->watch->folder : NULL) == 0;
}

int job_set_check(const JobSet *jobs, const Policy *policy, const char *default_run_as,
                  const JobSet *running, GError **error) {
    for (guint i = 0; i < jobs->jobs->len; i++) {
        const Job *job = jobs->jobs->pdata[i];
        g_autoptr(GError) problem = NULL;

        int r = job_check(job, policy, default_run_as, jobs->strict, &problem);
        if (r < 0 && !job_has_same_access(job, running)) {
            g_propagate_error(error, g_steal_pointer(&problem));
            return r;
        }
        if (r < 0)
            log_warning("%s", problem->message);

        job_warn_of_grants(job, policy);
        r = alert_rules_check(job->alerts, policy, error);
        if (r < 0)
            return r;
    }
    return destinations_check(policy, error);
}
