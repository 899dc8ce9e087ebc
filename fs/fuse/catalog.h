#pragma once

/* The folders above the volumes: the top of the mount, the catalogs and the schemas. */

#include <glib.h>
#include <pthread.h>
#include <sys/stat.h>

/* Immutable, and as long-lived as the mount. There is at most one for each name in any policy. */
typedef struct {
    char *full_name; /* "" at the top */
    unsigned depth;  /* 0 at the top */
    ino_t parent_inode;
    struct stat status;
} Level;

#define SCHEMA_DEPTH 2

typedef struct {
    Level *top;
    pthread_mutex_t lock;
    GHashTable *levels; /* full name → Level */
} Catalog;

void catalog_init(Catalog *catalog);
void catalog_clear(Catalog *catalog);

Level *catalog_child(Catalog *catalog, const Level *parent, const char *full_name);

/* The full name of a catalog, schema or volume in `level`; NULL if `name` could not be one. */
char *level_child_name(const Level *level, const char *name);

/* The same at every start, and far from the numbers that storage gives out. */
ino_t inode_for_name(const char *full_name);
