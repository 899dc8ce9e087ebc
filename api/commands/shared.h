#pragma once

/* What the routes of several commands read, or reply, alike. */

#include "routes.h"

/* The parameter `path`. */
int command_read_path(const Request *request, VolumePath *path, GError **error);

/* The body's `job_parameters`: an object of strings, or NULL. */
int command_read_parameters(const Request *request, const json_t **parameters, GError **error);

/* Replies with a page of events, as the scheduler gave them, under the key `files`. */
int command_reply_files(const Request *request, const Page *page, const GPtrArray *events);
