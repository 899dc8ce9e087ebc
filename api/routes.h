#pragma once

/*
 * The routes, which api.c lists. By the time one is called, its caller has the role that the list
 * asks for. It either replies and returns 0, or fails with an error that becomes the reply.
 */

#include "access.h"

typedef int RouteFunction(Request *request, GError **error);

/* routes-daemon.c */
RouteFunction route_status, route_reload, route_stop, route_bind, route_settle, route_advance_clock;

/* routes-volumes.c */
RouteFunction route_can, route_list_events, route_list_recovered;

/* routes-history.c */
RouteFunction route_list_audit, route_why;

/* routes-alerts.c */
RouteFunction route_list_alerts, route_flush_alerts, route_metrics;

/* routes-jobs.c */
RouteFunction route_list_jobs, route_pause_job, route_resume_job, route_run_job, route_repair_run,
    route_list_unprocessed;

/* routes-deliveries.c */
RouteFunction route_list_deliveries;

/* routes-runs.c */
RouteFunction route_list_runs, route_get_run, route_wait_run, route_list_run_files, route_read_log,
    route_cancel_run, route_get_task_output;

/* routes-backfills.c */
RouteFunction route_rerun_job, route_start_backfill, route_cancel_backfill, route_get_backfill,
    route_list_backfills, route_list_slices;

/* routes-tasks.c */
RouteFunction route_set_task_value, route_get_task_value, route_set_task_output;

/* The parameter `path`. */
int routes_read_path_in_volume(const Request *request, VolumePath *path, GError **error);

/* Whether the caller may give these parameters to a run of the job. */
int routes_check_parameters(const Request *request, int64_t job_id, json_t *parameters,
                            GError **error);

/* Replies with a page of events, as the scheduler gave them, under the key `files`. */
int routes_reply_files(const Request *request, const Page *page, const GPtrArray *events);
