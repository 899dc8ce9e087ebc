#pragma once

/* The text of --help, wrapped for a terminal, on standard output. */

#include "command.h"

/* Each list of commands ends in NULL, and a group with no title ends a list of groups. */
typedef struct {
    const char *title;
    const Command *const *commands;
} CommandGroup;

void help_print_overview(const CommandGroup *groups);
void help_print_command(const Command *command);

/* A line of JSON for each command. The man page and the shells' completion are made from it. */
void help_print_json(const CommandGroup *groups);
