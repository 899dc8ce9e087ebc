#include "passes.h"

#include "landfall/util/secret.h"

#define CODE_LIFE_MS (INT64_C(10) * 60 * 1000)
#define PASS_LIFE_MS (INT64_C(12) * 60 * 60 * 1000)

/* Beyond this, a user's oldest makes room. */
#define MOST_FOR_EACH_USER 64

typedef struct {
    SecretHash hash;
    bool is_code;
    int64_t expiry_ms;
    Viewer viewer;
} Pass;

struct Passes {
    pthread_mutex_t lock;
    GArray *all; /* of Pass, oldest first */
};

Passes *passes_new(void) {
    Passes *passes = g_new(Passes, 1);

    *passes = (Passes){PTHREAD_MUTEX_INITIALIZER, g_array_new(FALSE, FALSE, sizeof(Pass))};
    return passes;
}

void passes_free(Passes *passes) {
    if (!passes)
        return;
    g_array_unref(passes->all);
    g_free(passes);
}

static char *passes_add(Passes *passes, const Viewer *viewer, bool is_code) {
    g_autofree char *random = secret_new();
    char *secret = g_strconcat(PASS_PREFIX, random, NULL);
    int64_t now_ms = g_get_real_time() / 1000;
    Pass pass = {secret_hash(secret), is_code, now_ms + (is_code ? CODE_LIFE_MS : PASS_LIFE_MS),
                 *viewer};
    unsigned held = 0;

    for (guint i = passes->all->len; i > 0; i--) {
        const Pass *old = &g_array_index(passes->all, Pass, i - 1);

        if (old->viewer.maker_uid == viewer->maker_uid && ++held >= MOST_FOR_EACH_USER)
            g_array_remove_index(passes->all, i - 1);
    }
    g_array_append_val(passes->all, pass);
    return secret;
}

/* NULL if there is none, or it has expired. */
static Pass *passes_find(const Passes *passes, const char *secret, bool is_code) {
    SecretHash hash = secret_hash(secret);

    for (guint i = 0; i < passes->all->len; i++) {
        Pass *pass = &g_array_index(passes->all, Pass, i);

        if (secret_hash_equal(&pass->hash, &hash) && pass->is_code == is_code &&
            pass->expiry_ms > g_get_real_time() / 1000)
            return pass;
    }
    return NULL;
}

static void passes_remove(Passes *passes, const Pass *pass) {
    g_array_remove_index(passes->all, pass - &g_array_index(passes->all, Pass, 0));
}

char *passes_make_code(Passes *passes, const Viewer *viewer) {
    MUTEX_GUARD(&passes->lock);

    return passes_add(passes, viewer, true);
}

int passes_exchange(Passes *passes, const char *code, char **pass, GError **error) {
    MUTEX_GUARD(&passes->lock);
    const Pass *found = passes_find(passes, code, true);

    if (!found)
        return api_error(error, 401, "UNAUTHENTICATED",
                         "This link has been used, is over ten minutes old, or is from an earlier "
                         "start of the daemon.");

    Viewer viewer = found->viewer;
    passes_remove(passes, found);
    *pass = passes_add(passes, &viewer, false);
    return 0;
}

/* A user's pass must not outlast what that user could see. */
static bool viewer_stands(const Viewer *viewer, const Policy *policy) {
    if (viewer->maker_uid == geteuid())
        return viewer->owner || policy_has_principal(policy, viewer->principal);
    return policy_principal_of_user(policy, viewer->maker_uid) == viewer->principal;
}

int passes_identify(Passes *passes, const Policy *policy, const char *pass, Caller *caller,
                    GError **error) {
    MUTEX_GUARD(&passes->lock);
    const Pass *found = passes_find(passes, pass, false);

    if (!found || !viewer_stands(&found->viewer, policy))
        return api_error(error, 401, "UNAUTHENTICATED",
                         "You are signed out. That happens after twelve hours, when the daemon "
                         "stops, or when the policy drops you.");

    *caller = (Caller){CALLER_NO_UID, CALLER_NO_UID, .principal = found->viewer.principal};
    if (found->viewer.owner) {
        caller->uid = geteuid();
        caller->principal = policy_principal_of_user(policy, geteuid());
    }
    return 0;
}

void passes_drop(Passes *passes, const char *pass) {
    MUTEX_GUARD(&passes->lock);
    const Pass *found = passes_find(passes, pass, false);

    if (found)
        passes_remove(passes, found);
}
