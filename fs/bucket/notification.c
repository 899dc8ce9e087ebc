/* What a bucket says of its own changes. Only the keys are read, and only as hints. */

#include "landfall/buckets.h"
#include "landfall/discovery.h"
#include "landfall/util/error.h"
#include "s3/document.h"

static void hint_key(Volumes *volumes, const char *bucket, const char *key) {
    g_autofree char *bucket_text = g_strconcat("s3://", bucket, NULL);
    g_auto(Url) bucket_url = {0};
    g_auto(Url) url = {0};

    if (!key || url_parse(bucket_text, &bucket_url, NULL) < 0)
        return;
    g_autofree char *text = url_join(&bucket_url, key);
    if (url_parse(text, &url, NULL) >= 0)
        (void)volumes_hint(volumes, &url);
}

static const char *inner_string(const json_t *object, const char *outer, const char *inner) {
    return json_string_value(json_object_get(json_object_get(object, outer), inner));
}

int volumes_take_notification(Volumes *volumes, const json_t *notification, GError **error) {
    const json_t *records = json_object_get(notification, "Records");

    if (g_strcmp0(json_string_value(json_object_get(notification, "Event")), "s3:TestEvent") == 0)
        return 0;
    if (!json_is_array(records))
        return error_set(error, EINVAL, "a bucket's notification has a list called Records");

    for (size_t i = 0; i < json_array_size(records); i++) {
        const json_t *subject = json_object_get(json_array_get(records, i), "s3");
        const char *bucket = inner_string(subject, "bucket", "name");
        const char *encoded = inner_string(subject, "object", "key");

        if (!bucket || !encoded)
            return error_set(error, EINVAL, "Records[%zu] lacks s3.bucket.name or s3.object.key",
                             i);
        g_autofree char *key = s3_key_decode(encoded);
        hint_key(volumes, bucket, key);
    }
    return 0;
}
