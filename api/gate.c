#include "gate.h"

#include "landfall/util/cleanup.h"
#include "landfall/util/error.h"

int gate_enter(Gate *gate, GError **error) {
    MUTEX_GUARD(&gate->mutex);

    while (gate->state == GATE_CLOSED)
        pthread_cond_wait(&gate->changed, &gate->mutex);
    if (gate->state == GATE_BARRED)
        return error_set(error, ECANCELED, "the daemon is stopping, since a reset failed");
    gate->inside++;
    return 0;
}

void gate_leave(Gate *gate) {
    MUTEX_GUARD(&gate->mutex);

    if (--gate->inside == 0)
        pthread_cond_broadcast(&gate->changed);
}

void gate_set(Gate *gate, GateState state) {
    MUTEX_GUARD(&gate->mutex);

    gate->state = state;
    pthread_cond_broadcast(&gate->changed);
}

void gate_await_empty(Gate *gate) {
    MUTEX_GUARD(&gate->mutex);

    while (gate->inside > 0)
        pthread_cond_wait(&gate->changed, &gate->mutex);
}
