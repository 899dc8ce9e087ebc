#pragma once

/* A message of one byte over a Unix socket, which carries open descriptors. */

#include <stddef.h>

#define MOST_DESCRIPTORS 2

int descriptors_send(int socket_fd, const int *fds, size_t count);

/* -EBADMSG unless there are just so many, as at the socket's end. They are close-on-exec. */
int descriptors_receive(int socket_fd, int *fds, size_t count);
