#pragma once

#include <sys/types.h>

/*
 * Ends and reaps every descendant of this process but `spared` (which may be 0) and those below it:
 * first with SIGTERM, and soon after with SIGKILL. This process must be a subreaper, with SIGCHLD
 * blocked.
 */
void leftovers_end(pid_t spared);
