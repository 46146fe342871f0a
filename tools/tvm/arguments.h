/* A call's arguments, as descriptors and numbers. One that is None, or left out at the end, has its default.
 * The first fault is kept, and what is read after it does not matter. */
#ifndef LANEWISE_TVM_ARGUMENTS_H
#define LANEWISE_TVM_ARGUMENTS_H

#include "ffi.h"

#include <lanewise/lanewise.h>

#include <stdbool.h>

typedef struct arguments {
    const char *function;
    const ffi_any *next, *end;
    const char *fault; /* The kind of exception, or NULL. */
    char message[384];
} arguments;

/* Each takes the next argument. */
lw_tensor take_tensor(arguments *given, const char *name, bool required);
/* None, (scale, zero_point), or (scales, zero_points, axis) with vectors of float32 and of int32 or None. */
void take_quant(arguments *given, const char *name, lw_tensor *tensor);
/* None, or (min, max). */
lw_requant_params take_clamp(arguments *given);
/* None leaves the entries as they are. One number serves for all. */
void take_integers(arguments *given, const char *name, uint32_t least, uint32_t count, uint32_t *entries);

void refuse_missing_quant(arguments *given, const char *name); /* Unless the name is NULL. */
void check(arguments *given, lw_status status, const lw_error *error);
/* Whether all arguments are taken, and were good. */
bool are_good(arguments *given);
/* What the function returns to TVM-FFI, with the fault raised. */
int outcome(const arguments *given);

#endif
