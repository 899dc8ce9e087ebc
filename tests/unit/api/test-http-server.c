/* The idle limit, which is too long in the daemon to be tested there. */

#include <fcntl.h>
#include <sys/timerfd.h>
#include <sys/un.h>

#include "control-socket.h"
#include "http-server.h"
#include "landfall/api.h"
#include "landfall/util/cleanup.h"
#include "landfall/util/http-client.h"
#include "landfall/util/tree.h"
#include "unit.h"

typedef struct {
    char *folder;
    int folder_fd;
    char *socket_path;
    HttpServer *server;
} Fixture;

static void reply_after_the_idle_limit(HttpExchange *exchange, const HttpRequest *request,
                                       void *data) {
    struct itimerspec delay = {.it_value = {1, 300000000}};
    auto_fd int timer_fd = timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC);

    if (timerfd_settime(timer_fd, 0, &delay, NULL) == 0 && http_exchange_wait(exchange, timer_fd))
        http_exchange_reply(exchange, 200, "text/plain", "[1]", 3);
}

static int set_up(void **state) {
    HttpServerConfig config = {
        .most_connections = 10, .idle_seconds = 1, .handle = reply_after_the_idle_limit};
    Fixture *fixture = g_new0(Fixture, 1);
    int listen_fd = -1;

    *state = fixture;
    fixture->folder = g_dir_make_tmp(NULL, NULL);
    assert_int_equal(control_socket_listen(fixture->folder, &listen_fd, NULL), 0);
    assert_int_equal(
        control_socket_locate(fixture->folder, &fixture->folder_fd, &fixture->socket_path), 0);
    return http_server_start(&config, listen_fd, &fixture->server, NULL);
}

static int tear_down(void **state) {
    g_autofree Fixture *fixture = *state;
    g_autofree char *folder = fixture->folder;

    http_server_free(fixture->server);
    fd_clear(&fixture->folder_fd);
    g_free(fixture->socket_path);
    return tree_remove(AT_FDCWD, folder);
}

static void a_caller_who_stalls_is_cut_off(void **state) {
    static const char half_a_request[] = "GET / HTTP/1.1\r\nHost";
    const Fixture *fixture = *state;
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    auto_fd int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
    char byte;

    g_strlcpy(address.sun_path, fixture->socket_path, sizeof(address.sun_path));
    assert_int_equal(connect(fd, (struct sockaddr *)&address, sizeof(address)), 0);
    assert_int_equal(write(fd, half_a_request, strlen(half_a_request)), strlen(half_a_request));
    assert_int_equal(read(fd, &byte, 1), 0);
}

static void a_slow_handler_does_not_make_its_caller_idle(void **state) {
    const Fixture *fixture = *state;
    g_autoptr(HttpClient) client = NULL;
    g_auto(HttpResponse) response = {0};

    assert_int_equal(http_client_new(fixture->socket_path, &client, NULL), 0);
    assert_int_equal(http_client_send(client, "POST", "http://localhost/", "[1]", &response, NULL),
                     0);
    assert_int_equal(response.status, 200);
    assert_string_equal(response.body->str, "[1]");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_caller_who_stalls_is_cut_off),
        cmocka_unit_test(a_slow_handler_does_not_make_its_caller_idle),
    };

    return cmocka_run_group_tests(tests, set_up, tear_down);
}
