#pragma once

/* What every route passes through, so that a reset can have the daemon to itself. Thread-safe. */

#include <glib.h>
#include <pthread.h>

typedef enum {
    GATE_OPEN,
    GATE_CLOSED, /* those who come wait */
    GATE_BARRED, /* they are refused */
} GateState;

typedef struct {
    pthread_mutex_t mutex;
    pthread_cond_t changed;
    GateState state;
    unsigned inside;
} Gate;

#define GATE_INIT ((Gate){PTHREAD_MUTEX_INITIALIZER, PTHREAD_COND_INITIALIZER})

int gate_enter(Gate *gate, GError **error);
void gate_leave(Gate *gate);

void gate_set(Gate *gate, GateState state);
void gate_await_empty(Gate *gate);
