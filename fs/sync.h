#pragma once

/* Making changes survive a power loss. A failure is logged. */

#include "node.h"

int volumes_sync_journal(Volumes *volumes);

/* Syncs a folder's names without letting go of the volume's lock. */
void folder_sync_now(Node *folder);
