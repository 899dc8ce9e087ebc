#pragma once

/* The steps of a decision, which its explanation follows too, so that the two cannot disagree. */

#include "model.h"

#define MOST_NEEDS 4

typedef struct {
    Privilege privilege;
    const Securable *securable;
} Need;

/* Why a principal holds a privilege. */
typedef struct {
    const Principal *holder;    /* the principal itself, or one of its groups */
    const Securable *securable; /* where the grant stands, or what is owned */
    Privilege granted;          /* the privilege itself, or ALL PRIVILEGES */
    bool by_ownership;
} Basis;

/* What an access to a volume takes, outermost first. Returns how many. */
size_t access_needs(Access access, const Securable *volume, Need needs[MOST_NEEDS]);

/* `basis` may be NULL. */
bool principal_meets(const Principal *principal, Need need, Basis *basis);

char *grant_statement(Need need, const Principal *grantee);
