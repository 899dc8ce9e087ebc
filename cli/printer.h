#pragma once

/*
 * Results on standard output, as a table for people or as JSON Lines, and notices on standard
 * error. All text but JSON is escaped here, so callers pass names as they are.
 */

#include <stdint.h>

#include "arguments.h"
#include "landfall/util/text.h"

/* Makes the text of a cell from the member `key` of a row. NULL shows as "-". */
typedef char *CellFormat(const json_t *row, const char *key);

/* A list of columns ends in one with no title. */
typedef struct {
    const char *title;
    const char *key;
    CellFormat *format;
} Column;

CellFormat cell_text, cell_list, cell_number, cell_time;

/* The columns of an event, which several commands list. */
extern const Column event_columns[];

typedef struct Printer Printer;

/* `if_empty` is what a person reads in place of a table with no rows. */
Printer *printer_new(const Arguments *arguments, const Column *columns, const char *if_empty);
void printer_free(Printer *printer);

/* Prints an array of rows at once, so a list of any length needs only the memory for a page. */
int printer_print(Printer *printer, const json_t *rows, GError **error);
void printer_finish(Printer *printer);

/* With --json, prints `result` and returns true. Otherwise the caller puts it into words. */
bool print_as_json(const Arguments *arguments, const json_t *result);

void print_line(const char *format, ...) G_GNUC_PRINTF(1, 2);
void print_notice(const char *format, ...) G_GNUC_PRINTF(1, 2);

/* Fails if any output so far could not be written. */
int print_flush(GError **error);

/* NULL or 0 if `object` has no such member. */
const char *member_string(const json_t *object, const char *key);
int64_t member_number(const json_t *object, const char *key);

G_DEFINE_AUTOPTR_CLEANUP_FUNC(Printer, printer_free)
