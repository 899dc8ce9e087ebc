#pragma once

/*
 * The folders of the managed volumes, as wholes. Paths are relative to Volumes.folder. That of a
 * deleted volume first moves to a bin, so that it is either all there or all gone.
 */

#include "volume.h"

char *folder_of_volume(const char *full_name);

/* A new path in the bin. */
char *folder_in_bin(void);

/* Removes it if it is empty. -EBUSY if it is not. */
int folder_vacate(Volumes *volumes, const char *path, GError **error);

/* Durably. */
int folder_move(Volumes *volumes, const char *path, const char *new_path, GError **error);

/* Undoes a move that the journal has noted, if it was made, and drops the note. */
int folder_move_back(Volumes *volumes, const char *source, const char *target, GError **error);

/* With all that is in it. A failure is logged. */
void folder_remove(Volumes *volumes, const char *path);

/* At the start, before the intents are looked at: undoes all noted moves, and empties the bin. */
int folders_recover(Volumes *volumes, GError **error);
