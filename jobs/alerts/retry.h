#pragma once

/* What becomes of an alert after an attempt to send it. No clock, storage or network. */

#include "landfall/alert-records.h"
#include "landfall/util/http-poster.h"

#define RETRY_FIRST_MS INT64_C(5000)
#define RETRY_LONGEST_MS INT64_C(3600000)
#define RETRY_AFTER_LONGEST_MS INT64_C(86400000)

/* An alert that is refused at this attempt lets later ones pass, and at that one is dropped. */
#define RETRY_STEP_ASIDE_AT 3
#define RETRY_GIVE_UP_AT 90

/* Counts the attempt, and sets the state, the failure and the time of the next. */
void retry_decide(AlertRecord *alert, const HttpOutcome *outcome, int64_t now_ms);
