#pragma once

/*
 * Tells systemd, or whatever else has set $NOTIFY_SOCKET, what the daemon is doing, by the protocol
 * of sd_notify(3). With that variable unset it does nothing, and a failure is only logged.
 */

typedef enum {
    SERVICE_READY,
    SERVICE_RELOADING, /* SERVICE_READY must follow, whatever comes of the reload */
    SERVICE_STOPPING,
} ServiceState;

void service_manager_notify(ServiceState state);
