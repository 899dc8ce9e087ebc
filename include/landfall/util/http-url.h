#pragma once

#include <stdbool.h>

/* Whether it is a whole http:// or https:// url. */
bool http_url_is_valid(const char *url);
