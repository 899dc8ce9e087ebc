#pragma once

/* AWS credentials, from where its own tools keep them. No metadata service is ever asked. */

#include <glib.h>

typedef struct {
    char *key_id;
    char *secret;
    char *session_token; /* or NULL */
    char *origin;        /* for messages, such as "the profile lake of /root/.aws/credentials" */
} Credentials;

/* `name` is a profile. "default" and NULL mean the variables or, without them, the usual profile.
 */
int credentials_load(const char *name, Credentials **credentials, GError **error);

/* Finds a profile in the text of a credentials file, which `file` names in messages. */
int credentials_parse(const char *text, const char *file, const char *profile,
                      Credentials **credentials, GError **error);

Credentials *credentials_ref(Credentials *credentials);
void credentials_unref(Credentials *credentials);

G_DEFINE_AUTOPTR_CLEANUP_FUNC(Credentials, credentials_unref)
