#pragma once

/* What a change through the Unity Catalog API asks of the journal, and of the volumes. */

#include <glib.h>
#include <stdbool.h>

/* A stored object, or all its grants to one grantee. */
typedef struct {
    char *id;
    char *grantee; /* "" for the object itself */
    char *text;    /* NULL removes the row, and with an object its grants */
} MetastoreRow;

/* By full names. With no `from` the volume is new, and with no `to` it is deleted. */
typedef struct {
    char *from;
    char *to;
    bool managed;
} VolumeMove;

static inline void metastore_row_clear(void *data) {
    MetastoreRow *row = data;

    g_free(row->id);
    g_free(row->grantee);
    g_free(row->text);
}

static inline GArray *metastore_rows_new(void) {
    GArray *rows = g_array_new(FALSE, FALSE, sizeof(MetastoreRow));

    g_array_set_clear_func(rows, metastore_row_clear);
    return rows;
}
