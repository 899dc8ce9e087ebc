/* Finds what a mistyped name was meant to be, by the number of slips between the two. */

#include "landfall/util/spelling.h"

#include <glib.h>
#include <string.h>

#define LONGEST_WORD 255
#define SHORTEST_FRAGMENT 4

/* Case and the choice of separator are not counted as slips. */
static char plain(char letter) {
    return letter == '-' || letter == ' ' ? '_' : g_ascii_tolower(letter);
}

/* Letters added, dropped, changed or swapped. Any number above `limit` stands for "too many". */
static size_t count_slips(const char *a, const char *b, size_t limit) {
    size_t a_length = strlen(a);
    size_t b_length = strlen(b);
    size_t rows[3][LONGEST_WORD + 1];

    if (b_length > LONGEST_WORD || MAX(a_length, b_length) - MIN(a_length, b_length) > limit)
        return limit + 1;

    for (size_t j = 0; j <= b_length; j++)
        rows[0][j] = j;
    for (size_t i = 1; i <= a_length; i++) {
        size_t *row = rows[i % 3];
        const size_t *above = rows[(i + 2) % 3];
        const size_t *two_above = rows[(i + 1) % 3];

        row[0] = i;
        for (size_t j = 1; j <= b_length; j++) {
            size_t changed = above[j - 1] + (plain(a[i - 1]) != plain(b[j - 1]));

            row[j] = MIN(changed, MIN(above[j], row[j - 1]) + 1);
            if (i > 1 && j > 1 && plain(a[i - 1]) == plain(b[j - 2]) &&
                plain(a[i - 2]) == plain(b[j - 1]))
                row[j] = MIN(row[j], two_above[j - 2] + 1);
        }
    }
    return rows[a_length % 3][b_length];
}

const char *spelling_nearest(const char *word, const char *const *candidates) {
    size_t length = strlen(word);
    size_t limit = (length + 1) / 3;
    const char *nearest = NULL;

    if (length > LONGEST_WORD)
        return NULL;

    for (const char *const *candidate = candidates; *candidate; candidate++) {
        size_t slips = count_slips(word, *candidate, limit);

        if (slips == 0)
            return *candidate;
        if (slips <= limit) {
            nearest = *candidate;
            limit = slips - 1;
        }
    }

    /* A name cut short, such as one without its unit, is many slips away and still plain. */
    for (; !nearest && length >= SHORTEST_FRAGMENT && *candidates; candidates++)
        if (strcasestr(*candidates, word))
            nearest = *candidates;
    return nearest;
}

char *spelling_suggest(const char *word, const char *const *candidates, const char *otherwise) {
    const char *nearest = spelling_nearest(word, candidates);

    return nearest ? g_strdup_printf("did you mean '%s'?", nearest) : g_strdup(otherwise);
}
