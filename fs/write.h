#pragma once

#include "node.h"

/* handle_truncate(), for a caller that holds the volume's lock. */
int handle_truncate_locked(Handle *handle, pid_t thread, off_t size);
