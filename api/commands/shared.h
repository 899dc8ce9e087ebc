#pragma once

/* What the routes of several commands read, or reply, alike. */

#include "routes.h"

/* The parameter `path`. */
int command_read_path(const Request *request, VolumePath *path, GError **error);

/* Whether the caller may give these parameters to a run of the job. */
int command_check_parameters(const Request *request, int64_t job_id, json_t *parameters,
                             GError **error);

/* Replies with a page of events, as the scheduler gave them, under the key `files`. */
int command_reply_files(const Request *request, const Page *page, const GPtrArray *events);
