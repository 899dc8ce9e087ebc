#pragma once

#include <glib.h>

/* Makes the control socket of a state folder, open to every user, in place of any that is there. */
int control_socket_listen(const char *state_dir, int *listen_fd, GError **error);
