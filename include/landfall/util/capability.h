#pragma once

/* What this process may do that an ordinary one may not. */

#include <linux/capability.h>
#include <stdbool.h>
#include <sys/types.h>

/* Whether a CAP_ constant is in effect, in this process's own user namespace. */
bool capability_held(int capability);

/* Gives up every one, the ambient and inheritable ones too. Safe between fork and exec. */
void capabilities_drop(void);

/* In a user namespace, most uids do not exist. */
bool uid_is_mapped(uid_t uid);
