/* Declares the function of each operation. It checks its command, then answers the query, packs or runs. It
 * writes nothing until nothing can fail any more. */
#ifndef LW_DISPATCH_OPS_OPS_H
#define LW_DISPATCH_OPS_OPS_H

#include "dispatch/call/call.h"

// NOLINTBEGIN(readability-redundant-declaration): several rows may share a function
#define OPERATION(number, name, run, ...) lw_status run(lw_call *call);
#include "abi/commands/operations.def"
#undef OPERATION
// NOLINTEND(readability-redundant-declaration)

#endif
