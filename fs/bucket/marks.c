/*
 * Empty files that say that a state folder is not to be thrown away. They are there from the start
 * and go at a clean end, so they tell the truth even if the daemon was killed.
 */

#include <fcntl.h>

#include "bucket-private.h"
#include "landfall/util/cleanup.h"

#define UNSETTLED "unsettled"
#define REFUSED "refused"

void bucket_mark_unsettled(const Bucket *bucket) {
    (void)mknodat(bucket->folder_fd, UNSETTLED, S_IFREG | 0600, 0);
}

void bucket_mark_if_settled(const Bucket *bucket) {
    g_auto(Upload) first = {0};

    if (journal_next_upload(bucket->journal, bucket->id, 0, &first, NULL) >= 0 && first.id == 0)
        (void)unlinkat(bucket->folder_fd, UNSETTLED, 0);
}

void bucket_mark_refused(const Bucket *bucket) {
    (void)mknodat(bucket->folder_fd, REFUSED, S_IFREG | 0600, 0);
}

bool state_has_unsent_files(const char *state_dir) {
    g_autofree char *top = g_build_filename(state_dir, "volumes", BUCKETS_FOLDER, NULL);
    g_autoptr(GDir) folder = g_dir_open(top, 0, NULL);

    for (const char *id; folder && (id = g_dir_read_name(folder));) {
        g_autofree char *unsettled = g_build_filename(top, id, UNSETTLED, NULL);
        g_autofree char *refused = g_build_filename(top, id, REFUSED, NULL);

        if (access(unsettled, F_OK) == 0 || access(refused, F_OK) == 0)
            return true;
    }
    return false;
}
