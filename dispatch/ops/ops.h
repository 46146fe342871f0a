/* Declares the steps of each operation. */
#ifndef LW_DISPATCH_OPS_OPS_H
#define LW_DISPATCH_OPS_OPS_H

#include "dispatch/call/call.h"

// NOLINTBEGIN(readability-redundant-declaration): several rows may share them
#define OPERATION(number, name, steps, ...) extern const lw_op steps;
#include "abi/commands/operations.def"
#undef OPERATION
// NOLINTEND(readability-redundant-declaration)

#endif
