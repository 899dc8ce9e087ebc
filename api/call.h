#pragma once

/* The steps that every request goes through on its way to a route. */

#include "gate.h"
#include "request.h"

/* One way into the API: the control socket, or TCP. */
typedef struct {
    const ApiConfig *daemon;
    Tokens *tokens;
    FilesState *files;
    Passes *passes;
    Gate *gate;
    bool tcp;
    unsigned most_connections;
} Entrance;

/* The handler of an HttpServer. `data` is an Entrance. */
void call_begin(HttpExchange *exchange, const HttpRequest *http, void *data);
