#include "loop.h"

#include <fcntl.h>
#include <linux/fuse.h>
#include <poll.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>

#include "landfall/util/cleanup.h"
#include "landfall/util/error.h"
#include "landfall/util/thread.h"

#define WORKERS 12

/* More than the kernel can have queued: its limit on background requests, and one for each thread.
 */
#define LONGEST_QUEUE (1 << 18)

typedef struct {
    Loop *loop;
    pthread_t thread;
    int epoll_fd;
    struct fuse_buf buffer;
} Worker;

struct Loop {
    Mount *mount;
    int device_fd;
    int stop_fd;
    Worker workers[WORKERS];
    unsigned running;

    pthread_mutex_t lock; /* held while a request is read */
    pthread_cond_t progress;
    uint64_t requests_read;
    uint64_t times_empty;
    bool ended;
};

static Volume *request_queue_close(Mount *mount, const struct fuse_buf *buffer, size_t size) {
    const struct fuse_in_header *header = buffer->mem;
    const struct fuse_release_in *release = (const void *)(header + 1);

    if (size < sizeof(*header) + sizeof(*release) || header->opcode != FUSE_RELEASE)
        return NULL;
    return file_release_soon(mount, pointer_from_kernel(release->fh));
}

/* The size of the request, -EAGAIN if there is none, -ECANCELED after the end, or -ENODEV at it. */
static int worker_read(Worker *worker, Volume **closing) {
    Loop *loop = worker->loop;
    MUTEX_GUARD(&loop->lock);

    if (loop->ended)
        return -ECANCELED;

    int size = fuse_session_receive_buf(loop->mount->session, &worker->buffer);
    pthread_cond_broadcast(&loop->progress);
    if (size > 0) {
        loop->requests_read++;
        *closing = request_queue_close(loop->mount, &worker->buffer, size);
        return size;
    }
    if (size == -EAGAIN || size == -EINTR) {
        loop->times_empty += size == -EAGAIN;
        return -EAGAIN;
    }
    loop->ended = true;
    return -ENODEV;
}

static int worker_serve_one(Worker *worker) {
    Volume *closing = NULL;
    struct epoll_event event;

    int r = worker_read(worker, &closing);
    if (r == -EAGAIN) {
        (void)epoll_wait(worker->epoll_fd, &event, 1, -1);
        return 0;
    }
    if (r < 0)
        return r;

    fuse_session_process_buf(worker->loop->mount->session, &worker->buffer);
    if (closing)
        volume_catch_up(closing);
    return r;
}

static void *worker_run(void *data) {
    Worker *worker = data;
    const MountConfig *config = &worker->loop->mount->config;
    int r;

    do
        r = worker_serve_one(worker);
    while (r >= 0);

    if (r == -ENODEV && config->on_lost)
        config->on_lost(config->data);
    return NULL;
}

/* An epoll for each worker, with EPOLLEXCLUSIVE, so that one request wakes one of them. */
static int worker_init(Worker *worker, Loop *loop) {
    struct epoll_event request = {.events = EPOLLIN | EPOLLEXCLUSIVE};
    struct epoll_event stop = {.events = EPOLLIN};

    worker->epoll_fd = epoll_create1(EPOLL_CLOEXEC);
    if (worker->epoll_fd < 0 ||
        epoll_ctl(worker->epoll_fd, EPOLL_CTL_ADD, loop->device_fd, &request) < 0 ||
        epoll_ctl(worker->epoll_fd, EPOLL_CTL_ADD, loop->stop_fd, &stop) < 0)
        return error_from_errno();
    return 0;
}

static int loop_prepare(Loop *loop) {
    loop->stop_fd = eventfd(0, EFD_CLOEXEC);
    if (loop->stop_fd < 0 || fcntl(loop->device_fd, F_SETFL, O_NONBLOCK) < 0)
        return error_from_errno();

    int r = 0;
    for (unsigned i = 0; r >= 0 && i < WORKERS; i++)
        r = worker_init(&loop->workers[i], loop);

    /* The first request is INIT. */
    while (r == 0)
        r = worker_serve_one(&loop->workers[0]);
    return r < 0 ? r : 0;
}

static int loop_start_workers(Loop *loop, GError **error) {
    for (; loop->running < WORKERS; loop->running++) {
        Worker *worker = &loop->workers[loop->running];

        int r = thread_start("mount", worker_run, worker, &worker->thread, error);
        if (r < 0)
            return r;
    }
    return 0;
}

int loop_start(Mount *mount, Loop **ret_loop, GError **error) {
    g_autoptr(Loop) loop = g_new(Loop, 1);

    *loop = (Loop){
        .mount = mount,
        .device_fd = fuse_session_fd(mount->session),
        .stop_fd = -1,
        .lock = PTHREAD_MUTEX_INITIALIZER,
        .progress = PTHREAD_COND_INITIALIZER,
    };
    for (unsigned i = 0; i < WORKERS; i++)
        loop->workers[i] = (Worker){.loop = loop, .epoll_fd = -1};

    int r = loop_prepare(loop);
    if (r < 0)
        return error_set_errno(error, r, "cannot serve %s", mount->config.mountpoint);
    r = loop_start_workers(loop, error);
    if (r < 0)
        return r;

    *ret_loop = g_steal_pointer(&loop);
    return 0;
}

static bool loop_has_requests(const Loop *loop) {
    struct pollfd device = {loop->device_fd, POLLIN};

    return poll(&device, 1, 0) != 0 && !(device.revents & POLLERR);
}

void loop_drain(Loop *loop) {
    MUTEX_GUARD(&loop->lock);
    uint64_t enough = loop->requests_read + LONGEST_QUEUE;
    uint64_t times_empty = loop->times_empty;

    /* A request can also leave the queue unread, when its process is killed: hence the limit. */
    while (!loop->ended && loop->times_empty == times_empty && loop->requests_read < enough &&
           loop_has_requests(loop))
        (void)condition_wait_until(&loop->progress, &loop->lock, monotonic_ms() + 10);
}

static void loop_end(Loop *loop) {
    MUTEX_GUARD(&loop->lock);

    loop->ended = true;
    if (loop->stop_fd >= 0)
        (void)eventfd_write(loop->stop_fd, 1);
}

void loop_free(Loop *loop) {
    if (!loop)
        return;

    loop_end(loop);
    for (unsigned i = 0; i < WORKERS; i++) {
        if (i < loop->running)
            pthread_join(loop->workers[i].thread, NULL);
        fd_clear(&loop->workers[i].epoll_fd);
        free(loop->workers[i].buffer.mem);
    }
    fd_clear(&loop->stop_fd);
    g_free(loop);
}
