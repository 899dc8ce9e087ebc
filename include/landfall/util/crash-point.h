#pragma once

/*
 * Marks a step after which a crash must lose nothing. With LANDFALL_CRASH_AT=NAME in its
 * environment, the process kills itself with SIGKILL on reaching that step; with NAME:N, on
 * reaching it for the Nth time. The tests use the same binary that users run.
 */
void crash_point(const char *name);
