#pragma once

/*
 * A thread that runs inspections, one batch at a time. It holds no lock while it reads. Only one
 * other thread may use it at a time.
 */

#include "inspection.h"

typedef struct Verifier Verifier;

/* `wake` is called, on the verifier's thread, whenever an inspection has finished. */
int verifier_new(const FilesView *files, Journal *journal, void (*wake)(void *data), void *data,
                 Verifier **result, GError **error);

/* Breaks off the inspection under way. */
void verifier_free(Verifier *verifier);

/* Takes the inspections out of `batch`. Those not begun within a moment are dropped. */
void verifier_start(Verifier *verifier, GQueue *batch);

/* Moves the finished inspections to the end of `finished`. True if the batch is at its end. */
bool verifier_collect(Verifier *verifier, GQueue *finished);
