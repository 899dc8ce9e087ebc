/* The poster against a socket on the loopback interface that the test answers by hand. */

#include <netinet/in.h>
#include <sys/eventfd.h>

#include "landfall/util/cleanup.h"
#include "landfall/util/http-poster.h"
#include "unit.h"

/* With no `reply`, the server never says a word. It never hangs up. */
static HttpOutcome post_to_server(const char *reply, int64_t timeout_ms) {
    struct sockaddr_in address = {AF_INET, 0, {htonl(INADDR_LOOPBACK)}};
    socklen_t size = sizeof(address);
    auto_fd int server = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    auto_fd int never = eventfd(0, EFD_CLOEXEC);
    auto_fd int connection = -1;
    g_autoptr(HttpPoster) poster = NULL;
    HttpOutcome outcome;
    char request[1024];

    assert_int_equal(bind(server, (struct sockaddr *)&address, size), 0);
    assert_int_equal(listen(server, 1), 0);
    assert_int_equal(getsockname(server, (struct sockaddr *)&address, &size), 0);
    g_autofree char *url = g_strdup_printf("http://127.0.0.1:%d/", ntohs(address.sin_port));
    const HttpPost post = {url, (const char *const[]){NULL}, "{}", timeout_ms};

    assert_int_equal(http_poster_new(&poster, NULL), 0);
    assert_int_equal(http_poster_start(poster, &post, NULL), 0);
    while (!http_poster_take(poster, &outcome)) {
        http_poster_wait(poster, never, 10);
        if (connection < 0)
            connection = accept4(server, NULL, NULL, SOCK_CLOEXEC | SOCK_NONBLOCK);
        if (reply && read(connection, request, sizeof(request)) > 0) {
            assert_int_equal(write(connection, reply, strlen(reply)), strlen(reply));
            reply = NULL;
        }
    }
    return outcome;
}

static void test_a_silent_server_times_out(void **unused) {
    HttpOutcome outcome = post_to_server(NULL, 20);

    assert_int_equal(outcome.status, 0);
    assert_contains(outcome.failure, "Timeout");
}

static void test_a_body_with_no_end_is_not_waited_for(void **unused) {
    HttpOutcome outcome = post_to_server("HTTP/1.1 503 Busy\r\nRetry-After: 7\r\n\r\nand", 3600000);

    assert_int_equal(outcome.status, 503);
    assert_int_equal(outcome.retry_after_ms, 7000);
}

static void test_what_is_not_http_is_no_answer(void **unused) {
    assert_int_equal(post_to_server("SSH-2.0-OpenSSH\r\n", 3600000).status, 0);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_a_silent_server_times_out),
        cmocka_unit_test(test_a_body_with_no_end_is_not_waited_for),
        cmocka_unit_test(test_what_is_not_http_is_no_answer),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
