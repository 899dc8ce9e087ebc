#pragma once

/*
 * The triggers that go by time alone, as a state machine with no clock, storage or log. Its whole
 * state is in the job's record, and is saved in one transaction with the run that it starts.
 */

#include "cron.h"
#include "definition/settings.h"
#include "trigger.h"

/* A clock that goes back by more than this was wrong before, and its timers are not waited for. */
#define CALENDAR_CORRECTION_MS (3 * 3600 * 1000)

typedef enum {
    CALENDAR_NONE,
    CALENDAR_CRON,
    CALENDAR_PERIODIC,
    CALENDAR_CONTINUOUS,
} CalendarKind;

typedef struct {
    CalendarKind kind;
    char *summary; /* for people; two calendars with the same one fire at the same times */
    Cron cron;
    GTimeZone *zone;
    int64_t interval_ms; /* between periodic runs; the least between those of a cron expression */
    bool retry_tasks;    /* of a continuous job */
} Calendar;

/*
 * Reads `schedule`, `trigger.periodic` or `continuous` from a job's settings, and refuses a job
 * with triggers of two kinds. `paused` changes only if the one that it reads has a pause_status.
 */
int calendar_read(Reading *reading, const Value *settings, Calendar *calendar, bool *paused,
                  GError **error);
void calendar_clear(Calendar *calendar);

/* Call it when the calendar, the pause or the clock may have changed. If none has, nothing does. */
void calendar_sync(const Calendar *calendar, CalendarState *state, bool paused, int64_t now_ms);

/* `busy` is whether a continuous job has to wait for a run. */
TriggerPlan calendar_plan(const Calendar *calendar, const CalendarState *state, bool busy);

/* The timer is due. Returns the time that the run is for: the last that has come, if several. */
int64_t calendar_fire(const Calendar *calendar, CalendarState *state, int64_t now_ms);

/* Of a run that a continuous trigger started. */
void calendar_run_ended(CalendarState *state, bool failed, int64_t start_ms, int64_t end_ms);

/* How long a continuous job, or one of its tasks, waits after so many failures in a row. */
int64_t calendar_back_off_ms(int64_t failures);
