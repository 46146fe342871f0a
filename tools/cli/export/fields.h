/* The numbers in each kind of a routine's arguments, by name. */
#ifndef LW_CLI_EXPORT_FIELDS_H
#define LW_CLI_EXPORT_FIELDS_H

#include "dispatch/routines/lower.h"

typedef struct args_field {
    const char *name; /* NULL after the last. */
    size_t offset;
} args_field;

typedef struct args_type {
    const char *name;
    const char *prefix; /* What leads to its lw_places. */
    const args_field *fields;
    const args_field *pointers; /* Those beside `at`, likewise. */
} args_type;

const args_type *fields_of(lw_routine_kind kind);

#endif
