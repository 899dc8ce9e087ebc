/* Works out an http_task's request for one attempt, with each value escaped for its place. */

#include <string.h>

#include "http-task.h"
#include "landfall/util/cleanup.h"
#include "landfall/util/text.h"
#include "process/environment.h"
#include "runs/references.h"

/* Linux takes no longer variable. */
#define MOST_REQUEST_BYTES (127 << 10)

#define KEY_HEADER "Idempotency-Key"
#define HTTP_CONFLICT 409

/* All printable ASCII but the percent sign, so that a reader can undo the escapes. */
#define PLAIN_IN_HEADER " !\"#$&'()*+,/:;<=>?@[\\]^`{|}"

static int request_url(const HttpTask *own, const ReferenceScope *scope, char **result,
                       GError **error) {
    g_autofree char *start = NULL;
    const char *name;
    json_t *text;

    int r = references_replace_escaped(scope, own->url, "", &start, error);
    if (r < 0)
        return r;

    /* A server takes these for steps however they are escaped. */
    g_autofree char *path = g_strdup_printf("%.*s/", (int)strcspn(start, "?"), start);
    if (strstr(path, "/../") || strstr(path, "/./"))
        return error_set(error, EINVAL, "the url %s has '.' or '..' as a part of its path", start);

    g_autoptr(GString) url = g_string_new(start);
    json_object_foreach(own->query, name, text) {
        g_autofree char *value = NULL;

        r = references_replace(scope, json_string_value(text), &value, error);
        if (r < 0)
            return r;
        g_string_append_c(url, strchr(url->str, '?') ? '&' : '?');
        g_string_append_uri_escaped(url, name, NULL, FALSE);
        g_string_append_c(url, '=');
        g_string_append_uri_escaped(url, value, NULL, FALSE);
    }
    *result = g_string_free(g_steal_pointer(&url), FALSE);
    return 0;
}

static void headers_add_default(json_t *headers, const char *wanted, const char *value) {
    const char *name;
    json_t *text;

    json_object_foreach(headers, name, text) {
        if (g_ascii_strcasecmp(name, wanted) == 0)
            return;
    }
    json_object_set_new(headers, wanted, json_string(value));
}

static int request_headers(const HttpTask *own, const ReferenceScope *scope, json_t *headers,
                           GError **error) {
    const char *name;
    json_t *text;

    json_object_foreach(own->headers, name, text) {
        g_autofree char *value = NULL;

        int r = references_replace_escaped(scope, json_string_value(text), PLAIN_IN_HEADER, &value,
                                           error);
        if (r < 0)
            return r;
        json_object_set_new(headers, name, text_to_json(value));
    }
    headers_add_default(headers, KEY_HEADER, scope->idempotency_key);
    headers_add_default(headers, "Content-Type", "application/json");
    return 0;
}

/* In place, and within strings only, so that no value can change the shape of the body. */
static int body_replace_references(json_t *body, const ReferenceScope *scope, GError **error) {
    g_autofree char *value = NULL;
    int r = 0;

    for (size_t i = 0; r >= 0 && i < json_array_size(body); i++)
        r = body_replace_references(json_array_get(body, i), scope, error);
    for (void *at = json_object_iter(body); r >= 0 && at; at = json_object_iter_next(body, at))
        r = body_replace_references(json_object_iter_value(at), scope, error);
    if (r < 0 || !json_is_string(body))
        return r;

    r = references_replace(scope, json_string_value(body), &value, error);
    if (r >= 0) {
        g_autofree char *valid = g_utf8_make_valid(value, -1);
        json_string_set(body, valid);
    }
    return r;
}

/*
 * Databricks and Airflow take the key in the body. Returns the status by which the server says that
 * it has the run already, if that is no success in itself.
 */
static int body_add_key(json_t *body, const char *url, const char *key) {
    g_autofree char *path = g_strndup(url, strcspn(url, "?"));
    bool airflow = g_str_has_suffix(path, "/dagRuns");
    bool databricks =
        g_str_has_suffix(path, "/jobs/run-now") || g_str_has_suffix(path, "/jobs/runs/submit");
    const char *member = airflow ? "dag_run_id" : "idempotency_token";

    if ((airflow || databricks) && !json_object_get(body, member))
        json_object_set_new(body, member, json_string(key));

    /* With a date or an id of the user's, the conflict may be with someone else's run. */
    bool own_run = strstr(json_string_value(json_object_get(body, member)) ?: "", key) &&
                   !json_is_string(json_object_get(body, "logical_date")) &&
                   !json_is_string(json_object_get(body, "execution_date"));
    return airflow && own_run ? HTTP_CONFLICT : 0;
}

/* Adds its header, and to `hidden` each form of it that a reply must not bring into the log. */
static int secret_add(const HttpSecret *secret, json_t *headers, json_t *hidden, GError **error) {
    static const char *const schemes[] = {"", "Bearer ", "Basic "};
    g_autofree char *text = g_strstrip(g_strdup(g_getenv(secret->variable) ?: ""));

    /* The message leaves out the variable's name, which may be the secret, by a slip. */
    if (!*text || !g_utf8_validate(text, -1, NULL) || strpbrk(text, "\r\n"))
        return error_set(error, EINVAL,
                         "the variable for the header %s %s; set it, and restart the daemon",
                         secret->header, *text ? "holds no single line of text" : "is not set");

    g_autofree char *sent = secret->form == SECRET_BASIC
                                ? g_base64_encode((const guchar *)text, strlen(text))
                                : g_strdup(text);
    /* Of "user:password" or "Bearer token", the second part is a secret by itself. */
    const char *part = strchr(text, secret->form == SECRET_BASIC ? ':' : ' ');
    json_array_append_new(hidden, json_string(sent));
    if (part && part[1])
        json_array_append_new(hidden, json_string(part + 1));
    json_object_set_new(headers, secret->header, json_sprintf("%s%s", schemes[secret->form], sent));
    return 0;
}

static int request_make(const HttpTask *own, const ReferenceScope *scope, json_t **request,
                        GError **error) {
    g_autoptr(json_t) body = json_deep_copy(own->body);
    g_autoptr(json_t) headers = json_object();
    g_autoptr(json_t) hidden = json_array();
    g_autofree char *url = NULL;

    int r = request_url(own, scope, &url, error);
    if (r >= 0)
        r = body_replace_references(body, scope, error);
    for (guint i = 0; r >= 0 && i < own->secrets->len; i++)
        r = secret_add(&g_array_index(own->secrets, HttpSecret, i), headers, hidden, error);
    if (r >= 0)
        r = request_headers(own, scope, headers, error);
    if (r < 0)
        return r;

    int duplicate_status = body_add_key(body, url, scope->idempotency_key);
    g_autofree char *text = body ? text_from_json(body) : NULL;
    *request = json_pack(
        "{ss so sO ss* sO so* ss si sI sI sI}", "method", own->method, "url", text_to_json(url),
        "headers", headers, "body", text, "hidden", hidden, "ca_file",
        own->ca_file ? text_to_json(own->ca_file) : NULL, "key", scope->idempotency_key,
        "duplicate_status", duplicate_status, "attempts", (json_int_t)own->attempts, "timeout_ms",
        (json_int_t)own->timeout_seconds * 1000, "first_wait_ms", (json_int_t)own->first_wait_ms);
    return 0;
}

int http_task_prepare(const Task *task, TaskStart *start, GError **error) {
    static const char *const proxies[] = {"http_proxy", "https_proxy", "HTTPS_PROXY", "all_proxy",
                                          "ALL_PROXY",  "no_proxy",    "NO_PROXY",    NULL};
    ReferenceScope scope = *start->scope;
    g_autoptr(json_t) request = NULL;
    g_autofree char *key = NULL;

    int r = idempotency_key_find(&scope, &key, error);
    scope.idempotency_key = key;
    if (r >= 0)
        r = request_make(task->data, &scope, &request, error);
    if (r < 0)
        return r;

    g_autofree char *text = json_dumps(request, JSON_COMPACT);
    if (strlen(text) > MOST_REQUEST_BYTES)
        return error_set(error, E2BIG,
                         "the request is over %d KiB; put the data in a file, and send its path",
                         MOST_REQUEST_BYTES >> 10);

    /* Nothing of the run's user, whose home may hold settings that would steer the request. */
    g_strfreev(start->environment);
    start->environment = environment_inherit(environment_inherited(), proxies);
    start->environment = g_environ_setenv(start->environment, HTTP_REQUEST_VARIABLE, text, TRUE);
    start->as_daemon = true;
    start->directory = g_strdup("/");
    g_ptr_array_add(start->argv, g_strdup("/proc/self/exe"));
    g_ptr_array_add(start->argv, g_strdup(HTTP_SENDER_COMMAND));
    return 0;
}
