#pragma once

/*
 * Kernel passthrough: the kernel reads a large file straight from storage, and asks us nothing
 * between OPEN and RELEASE. It needs Linux 6.9 and CAP_SYS_ADMIN. libfuse 3.14 predates it, so this
 * file amends the replies to INIT, OPEN and CREATE on their way out.
 *
 * The kernel lets the opens of a node all pass through, or none. So the first one decides, and it
 * does so only for a reader of a file that nobody is writing. A writer who comes while such readers
 * are there is marked as passing through, and as direct too, which sends its writes here after all.
 * Only its mappings reach storage unseen: handle_allow_unseen_writes() is for those.
 */

#include <fuse_lowlevel.h>
#include <sys/uio.h>

#include "landfall/volume-ops.h"

typedef struct Passthrough Passthrough;

/* After the session is mounted, and before its first request is read. */
Passthrough *passthrough_new(struct fuse_session *session, bool wanted);
void passthrough_free(Passthrough *passthrough);

/* The loop shows these each request that it reads, and the last part of each reply. */
void passthrough_note_request(Passthrough *passthrough, const void *request, size_t size);
void passthrough_amend_reply(Passthrough *passthrough, const struct iovec *body);

/*
 * Counts an open that the kernel is about to get, and settles whether it passes through. Unless
 * this fails, the thread's next reply must be to that open, and passthrough_detach() must follow.
 */
int passthrough_attach(Passthrough *passthrough, struct fuse_file_info *file);
void passthrough_detach(Passthrough *passthrough, Handle *handle);
