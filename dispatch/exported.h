/* What the source of an exported model includes. */
#ifndef LW_DISPATCH_EXPORTED_H
#define LW_DISPATCH_EXPORTED_H

#include "kernels/routines.h"

#include <lanewise/execute.h>

struct lw_op;

/* lw_execute for a command whose header the exporter has checked. It names the operation, so that the linker
 * keeps no other. */
lw_status lw_execute_exported(const struct lw_op *op, const lw_context *context, const void *command,
                              size_t command_bytes);

#endif
