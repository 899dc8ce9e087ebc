#pragma once

/* For the wrappers of libcurl that talk to other people's servers. */

#include <curl/curl.h>

/* Sets what every such request needs to be safe in a daemon with threads and children. */
void curl_setup_for_remote(CURL *curl);
