#pragma once

/* The inside of a Journal, for the files that run its transactions. */

#include <pthread.h>

#include "database.h"
#include "landfall/intent.h"
#include "reserve.h"

typedef struct {
    Intent *intent;
    bool happened;
} Conclusion;

typedef struct {
    void (*wake)(void *data);
    void *data;
} Watcher;

struct Journal {
    char *path;

    pthread_mutex_t lock; /* recursive; guards all below, and is held throughout a transaction */
    sqlite3 *db;
    GHashTable *statements; /* address of the SQL → sqlite3_stmt */
    unsigned depth;         /* of nested transactions */
    GArray *conclusions;    /* Conclusion: not committed yet, oldest first */
    GArray *watchers;       /* Watcher */
    Reserve reserve;
};

/* Runs one statement as it is: the caller holds the lock and minds the transaction. */
int database_step(Journal *journal, const char *sql, GError **error);

/* Turns the connection's last failure into an errno and a message for the operator. */
int database_fail(Journal *journal, int status, GError **error);

/* Adds the outstanding conclusions to the transaction that has just begun. */
int conclusions_write(Journal *journal, GError **error);

/* Makes the schema of an empty database, or brings an older one up to date. */
int schema_migrate(Journal *journal, GError **error);
