#include "landfall/util/http-url.h"

#include <curl/curl.h>
#include <glib.h>

bool http_url_is_valid(const char *url) {
    CURLU *parsed = curl_url();
    bool valid = (g_ascii_strncasecmp(url, "http://", 7) == 0 ||
                  g_ascii_strncasecmp(url, "https://", 8) == 0) &&
                 curl_url_set(parsed, CURLUPART_URL, url, 0) == CURLUE_OK;

    curl_url_cleanup(parsed);
    return valid;
}
