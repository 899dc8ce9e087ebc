#pragma once

/*
 * The threads that read tables' logs, with no lock held. They are started as they are needed, up to
 * a few, so that a huge commit or a slow bucket keeps no other table waiting. Thread-safe.
 */

#include "delta-log.h"

typedef struct LogReaders LogReaders;

/* `wake` is called, on one of the threads, whenever a reading has finished. */
LogReaders *log_readers_new(const FilesView *files, void (*wake)(void *data), void *data);

/* Breaks off the readings under way, and frees all that were not collected. */
void log_readers_free(LogReaders *readers);

/* Takes the reading, unless it fails. */
int log_readers_start(LogReaders *readers, LogReading *reading, GError **error);

/* Lets a reading that waits for its time begin at once. */
void log_readers_hurry(LogReaders *readers, LogReading *reading);

/* A finished reading, or NULL. */
LogReading *log_readers_collect(LogReaders *readers);
