#pragma once

/*
 * What the daemon and a supervisor say to each other, over a SOCK_SEQPACKET socket:
 *
 *   daemon       one byte, with two descriptors: a file with the request of command.h, and the log
 *   daemon       another byte to stop the task; closing the socket means that the daemon is dead
 *   supervisor   an Outcome, once every process below it is gone
 */

#include "launcher.h"

enum {
    SUPERVISOR_SOCKET_FD = 3,
    SUPERVISOR_LOCK_FD = 4, /* it only holds this open, so that the next daemon can wait for it */
};

enum {
    REQUEST_FILE,
    REQUEST_LOG,
    REQUEST_FD_COUNT,
};
