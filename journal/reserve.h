#pragma once

/* Disk space held in a file of no content, to be given up when the disk is full. */

#include <stdbool.h>
#include <sys/types.h>

typedef struct {
    int fd;
    _Atomic off_t size;
} Reserve;

int reserve_init(Reserve *reserve, const char *path);
void reserve_clear(Reserve *reserve);

/* Takes back what was given up, as far as the disk allows. -ENOSPC while it stays low. */
int reserve_refill(Reserve *reserve);

/* Gives up one slice. False if none is left. */
bool reserve_release(Reserve *reserve);

/* Needs no lock, unlike the others. */
bool reserve_is_full(const Reserve *reserve);
