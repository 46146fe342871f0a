/* A program as C for firmware. This is the one part of the command that looks inside the library, since an
 * exported model calls the library's routines. */
#ifndef LW_CLI_EXPORT_H
#define LW_CLI_EXPORT_H

#include "dispatch/routines/lower.h"
#include "tools/cli/program.h"

#include <stdio.h>

typedef struct core {
    const char *name;
    lw_tiers tiers;
} core;

typedef struct exported {
    const lw_program *program; /* With its memories attached and fresh. */
    const core *core;
    const char *name;   /* An identifier, */
    char *macro;        /* and the same in capitals. */
    lw_lowering *steps; /* One for each command. Those that no routine takes have a `command` of NULL. */
    uint32_t general_count;
    uint64_t scratch_bytes;
} exported;

typedef struct gathered_text {
    FILE *stream;
    char *data; /* Once the text is closed. The caller frees it. */
    size_t bytes;
} gathered_text;

FILE *open_text(gathered_text *text);
void close_text(gathered_text *text);

void write_header(FILE *out, const exported *model);
void write_source(FILE *out, const exported *model, const char *header_name);

/* The name of a memory's array. */
void write_memory_name(FILE *out, const exported *model, uint32_t index);

/* Any text as a string literal, which may also stand in a comment. */
void write_literal(FILE *out, const char *text);

#endif
