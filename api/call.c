#include "call.h"

#include "absent.h"
#include "routes.h"

#define MOST_BODY_BYTES (1 << 20)

typedef struct {
    Request request;
    Gate *gate;
    const Route *route;
    GString *text; /* of a body that is not streamed */
} Call;

/* Without the reason, which may repeat what the caller sent, and so would make a flood of rows. */
static void audit_refusal(const Request *request, const Route *route) {
    g_autofree char *subject = g_strjoin(" ", route->method, route->pattern, NULL);

    request_audit_denial(request, subject, "permission denied");
}

static void call_abort_sink(Call *call) {
    BodySink sink = call->request.sink;

    call->request.sink = (BodySink){0};
    if (sink.abort)
        sink.abort(sink.data);
}

static void call_fail(Call *call, const GError *error) {
    const Route *route = call->route;

    call_abort_sink(call);
    if (error->code == EACCES && route && !(route->flags & ROUTE_AUDITS_ITSELF))
        audit_refusal(&call->request, route);
    request_fail(&call->request, error);
}

static int refuse_large_body(GError **error) {
    return api_error(error, 413, "BAD_REQUEST", "the request's body is over the limit of %d bytes",
                     MOST_BODY_BYTES);
}

static int call_admit(Call *call, GError **error) {
    Request *request = &call->request;
    const Route *route = call->route;

    if (route->flags & ROUTE_OPEN) {
        g_clear_pointer(&request->policy, policy_unref);
        request->policy = authority_policy(request->daemon->authority);
        return 0;
    }

    int r = request_identify(request, error);
    return r < 0 ? r : access_require(request, route->role, route->action, error);
}

/* Runs the route, or the end of the body that it has streamed. */
static int call_run(Call *call, GError **error) {
    Request *request = &call->request;
    BodySink sink = request->sink;
    RouteFlags flags = call->route->flags;

    /* Strangers must not be able to hold up the mount. */
    if ((flags & (ROUTE_OPEN | ROUTE_STREAMED)) != ROUTE_OPEN)
        request->daemon->barrier(request->daemon->data);

    request->sink = (BodySink){0};
    int r = sink.finish ? sink.finish(sink.data, request, error)
                        : call->route->function(request, error);
    if (r == -ENOENT && flags & ROUTE_MISSING_IS_INVALID)
        (*error)->code = EINVAL;
    return r;
}

static int call_follow_route(Call *call, GError **error) {
    if (call->route->flags & ROUTE_CLOSES_GATE)
        return call_run(call, error);

    int r = gate_enter(call->gate, error);
    if (r < 0)
        return r;
    r = call_run(call, error);
    gate_leave(call->gate);
    return r;
}

static void on_piece(void *data, const char *bytes, size_t size) {
    Call *call = data;
    const BodySink *sink = &call->request.sink;
    g_autoptr(GError) error = NULL;
    int r = 0;

    if (sink->write)
        r = sink->write(sink->data, bytes, size, &error);
    else if (size > MOST_BODY_BYTES - call->text->len)
        r = refuse_large_body(&error);
    else
        g_string_append_len(call->text, bytes, (gssize)size);
    if (r < 0)
        call_fail(call, error);
}

static int call_finish(Call *call, GError **error) {
    Request *request = &call->request;

    /* A body can take long, and a revocation meanwhile must hold. */
    int r = request->http->body_bytes != 0 ? call_admit(call, error) : 0;
    if (r >= 0)
        r = request_parse_body(request, call->text, error);
    return r < 0 ? r : call_follow_route(call, error);
}

static void on_end(void *call) {
    g_autoptr(GError) error = NULL;

    if (call_finish(call, &error) < 0)
        call_fail(call, error);
}

static void on_release(void *data) {
    g_autofree Call *call = data;

    call_abort_sink(call);
    request_clear(&call->request);
    g_string_free(call->text, TRUE);
}

/* The one refusal that is worth a retry. */
static int refuse_connection(const Request *request, const Entrance *entrance, GError **error) {
    g_autofree char *user = g_strdup_printf("uid %u", request->http->peer.uid);

    return api_error(error, 429, "REQUEST_LIMIT_EXCEEDED",
                     "%s has %u connections open, which is the limit; close some",
                     request->caller.principal ?: user, entrance->most_connections);
}

static int refuse_fault(const Request *request, const Entrance *entrance, GError **error) {
    switch (request->http->fault) {
    case HTTP_FAULT_NUL_IN_TARGET:
        return api_error(error, 400, "BAD_REQUEST", "the request's URL may not hold a NUL (%%00)");
    case HTTP_FAULT_UNCLEAR_LENGTH:
        return api_error(error, 400, "BAD_REQUEST",
                         "a request may have one Content-Length, or Transfer-Encoding: chunked");
    case HTTP_FAULT_TOO_MANY_CONNECTIONS:
        return refuse_connection(request, entrance, error);
    case HTTP_FAULT_NONE:
        break;
    }
    return 0;
}

static int call_start(Call *call, const Entrance *entrance, GError **error) {
    static const char signed_urls[] = "the account of all who hold a signed URL";
    Request *request = &call->request;
    const HttpRequest *http = request->http;

    int r = refuse_fault(request, entrance, error);
    if (r < 0)
        return r;

    call->route = router_find(http->method, http->path, request->parts);
    if (!call->route)
        return absent_endpoint(http->method, http->path, error);

    r = call_admit(call, error);
    if (r < 0)
        return r;
    if (request->caller.principal &&
        !http_exchange_admit(request->exchange, request->caller.principal))
        return refuse_connection(request, entrance, error);
    if (!(call->route->flags & ROUTE_STREAMED))
        return http->body_bytes > MOST_BODY_BYTES ? refuse_large_body(error) : 0;

    /* One too many of these is served as a stranger. */
    r = call_follow_route(call, error);
    if (r >= 0 && (call->route->flags & ROUTE_OPEN))
        (void)http_exchange_admit(request->exchange, signed_urls);
    return r;
}

void call_begin(HttpExchange *exchange, const HttpRequest *http, void *data) {
    const Entrance *entrance = data;
    g_autoptr(GError) error = NULL;
    Call *call = g_new0(Call, 1);

    call->gate = entrance->gate;
    call->text = g_string_new(NULL);
    call->request = (Request){
        .daemon = entrance->daemon,
        .tokens = entrance->tokens,
        .files = entrance->files,
        .passes = entrance->passes,
        .exchange = exchange,
        .http = http,
        .over_tcp = entrance->tcp,
        .parts = g_ptr_array_new_with_free_func(g_free),
        .caller = {.uid = CALLER_NO_UID, .gid = CALLER_NO_UID},
    };
    http_exchange_receive(exchange, &(HttpReceiver){on_piece, on_end, on_release, call});
    if (call_start(call, entrance, &error) < 0)
        call_fail(call, error);
}
