#include "sessions.h"

#include <fcntl.h>

#include "landfall/util/cleanup.h"
#include "landfall/util/error.h"
#include "landfall/util/log.h"
#include "landfall/util/thread.h"
#include "landfall/util/timestamp.h"
#include "landfall/util/tree.h"

#define MOST_SESSIONS_PER_PRINCIPAL 1000

/* Nothing tells when a manual clock moves, so it is read this often while there are uploads. */
#define MANUAL_CLOCK_GLANCE_MS 200

int sessions_open(const char *state_dir, Clock *clock, Sessions **ret_sessions, GError **error) {
    g_autofree char *folder = g_build_filename(state_dir, "upload-parts", NULL);

    int r = tree_remove(AT_FDCWD, folder);
    if (r < 0)
        return error_set_errno(error, r, "cannot empty the folder %s", folder);
    int fd = mkdir(folder, 0700) < 0 ? -1 : open(folder, O_PATH | O_DIRECTORY | O_CLOEXEC);
    if (fd < 0)
        return error_set_errno(error, errno, "cannot make the folder %s", folder);

    *ret_sessions = g_new(Sessions, 1);
    **ret_sessions = (Sessions){
        .clock = clock,
        .folder_fd = fd,
        .lock = PTHREAD_MUTEX_INITIALIZER,
        .changed = PTHREAD_COND_INITIALIZER,
        .by_token =
            g_hash_table_new_full(g_str_hash, g_str_equal, NULL, (GDestroyNotify)session_free),
    };
    return 0;
}

static bool sessions_stop_sweeper(Sessions *sessions) {
    MUTEX_GUARD(&sessions->lock);

    sessions->stopping = true;
    pthread_cond_signal(&sessions->changed);
    return sessions->sweeping;
}

void sessions_free(Sessions *sessions) {
    if (!sessions)
        return;
    if (sessions_stop_sweeper(sessions))
        pthread_join(sessions->sweeper, NULL);
    g_hash_table_unref(sessions->by_token);
    fd_clear(&sessions->folder_fd);
    g_free(sessions);
}

void session_free(Session *session) {
    GHashTableIter iterator;
    gpointer file;

    if (!session)
        return;
    g_hash_table_iter_init(&iterator, session->parts);
    while (g_hash_table_iter_next(&iterator, NULL, &file))
        (void)unlinkat(session->folder_fd, file, 0);
    g_hash_table_unref(session->parts);
    g_free(session->token);
    g_free(session->path);
    g_free(session);
}

void sessions_drop_all(Sessions *sessions) {
    MUTEX_GUARD(&sessions->lock);

    g_hash_table_remove_all(sessions->by_token);
}

static Session *sessions_least_recent(Sessions *sessions) {
    Session *oldest = NULL;
    GHashTableIter iterator;
    gpointer value;

    g_hash_table_iter_init(&iterator, sessions->by_token);
    while (g_hash_table_iter_next(&iterator, NULL, &value)) {
        Session *session = value;

        if (session->receiving == 0 && (!oldest || session->touched_ms < oldest->touched_ms))
            oldest = session;
    }
    return oldest;
}

/* Waits for one and takes it out. NULL means stop. */
static Session *sessions_await_abandoned(Sessions *sessions) {
    MUTEX_GUARD(&sessions->lock);

    while (!sessions->stopping) {
        Session *oldest = sessions_least_recent(sessions);
        if (!oldest) {
            pthread_cond_wait(&sessions->changed, &sessions->lock);
            continue;
        }

        int64_t left_ms =
            oldest->touched_ms + MULTIPART_LIFETIME_MS - clock_now_ms(sessions->clock);
        if (left_ms <= 0) {
            g_hash_table_steal(sessions->by_token, oldest->token);
            return oldest;
        }
        if (clock_is_manual(sessions->clock))
            left_ms = MANUAL_CLOCK_GLANCE_MS;
        (void)condition_wait_until(&sessions->changed, &sessions->lock, monotonic_ms() + left_ms);
    }
    return NULL;
}

static void *sessions_sweep(void *sessions) {
    for (Session *session; (session = sessions_await_abandoned(sessions));) {
        log_info("discarded: the parts of %s, because their upload stood still for %s",
                 session->path, duration_text(MULTIPART_LIFETIME_MS).text);
        session_free(session);
    }
    return NULL;
}

static int sessions_check_room(Sessions *sessions, const char *principal, GError **error) {
    GHashTableIter iterator;
    gpointer session;
    unsigned count = 0;

    g_hash_table_iter_init(&iterator, sessions->by_token);
    while (g_hash_table_iter_next(&iterator, NULL, &session))
        count += ((Session *)session)->principal == principal;
    if (count < MOST_SESSIONS_PER_PRINCIPAL)
        return 0;
    return error_set(error, EINVAL,
                     "%s has %u multipart uploads under way, which is the limit; complete or abort "
                     "some",
                     principal, count);
}

int sessions_add(Sessions *sessions, const Target *target, bool overwrite, char **token,
                 GError **error) {
    MUTEX_GUARD(&sessions->lock);

    int r = sessions_check_room(sessions, target->caller->principal, error);
    if (r >= 0 && !sessions->sweeping)
        r = thread_start("uploads", sessions_sweep, sessions, &sessions->sweeper, error);
    if (r < 0)
        return r;
    sessions->sweeping = true;

    /* The token is no secret: it serves only the principal that got it. */
    Session *session = g_new(Session, 1);
    *session = (Session){
        .token = g_uuid_string_random(),
        .principal = target->caller->principal,
        .path = volume_path_text(target->path),
        .overwrite = overwrite,
        .touched_ms = clock_now_ms(sessions->clock),
        .parts = g_hash_table_new_full(NULL, NULL, NULL, g_free),
        .folder_fd = sessions->folder_fd,
    };
    g_hash_table_insert(sessions->by_token, session->token, session);
    pthread_cond_signal(&sessions->changed);
    *token = g_strdup(session->token);
    return 0;
}

int sessions_find(Sessions *sessions, const Target *target, const char *token,
                  Session **ret_session, GError **error) {
    Session *session = g_hash_table_lookup(sessions->by_token, token);
    g_autofree char *path = volume_path_text(target->path);

    if (!session || session->principal != target->caller->principal ||
        !g_str_equal(session->path, path))
        return error_set(error, ENOENT,
                         "there is no such upload of %s. One ends when it is completed or aborted, "
                         "stands still for %s, or the daemon stops; begin it again",
                         path, duration_text(MULTIPART_LIFETIME_MS).text);
    session->touched_ms = clock_now_ms(sessions->clock);
    *ret_session = session;
    return 0;
}
