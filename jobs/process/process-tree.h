#pragma once

/* Finds and signals a task's processes, by reading all of /proc. */

/* Signals each descendant of this process. One that is forked meanwhile may be missed. */
void process_signal_descendants(int signal_number);

/*
 * For when a supervisor was itself killed, and the tree fell apart: kills each process that started
 * with all of `marks` (ending in NULL) in its environment, and waits a while for them to be gone.
 */
void process_kill_marked(const char *const *marks);
