#pragma once

/* A file that the build has put into the binary, by tools/embed.py. A list ends in a NULL name. */

#include <stddef.h>

typedef struct {
    const char *name;
    const unsigned char *bytes;
    size_t size;
} EmbeddedFile;
