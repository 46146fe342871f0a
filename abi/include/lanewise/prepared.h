/* Prepared commands: checked and planned once, and then run many times, from any threads, on new buffers. */
#ifndef LANEWISE_PREPARED_H
#define LANEWISE_PREPARED_H

#include "execute.h"

/* In a command that is to be prepared, this address stands for buffers[index] of each run, with an index
 * below 2^16. It may be that of a tensor, its scales or its zero points, and an offset below 2^36 may be
 * added to it. */
#define LW_BUFFER(index) (((uint64_t)0x7ff << 52) + ((uint64_t)(index) << 36))

/* Checks and plans a command, and writes lw_info.prepared_bytes bytes to `prepared`, which is aligned to 8.
 * The context's tier, threads, budget, policy and work limit hold for every run. The command is not needed
 * again.
 *
 * Weights, their scales and zero points, a bias and multipliers are constants unless one of them lies at an
 * LW_BUFFER: they are read now, and must stay unchanged where they are. All else is read anew by each run.
 * The bytes hold pointers, so they must not be moved or stored. Nothing needs to be freed. */
LW_API lw_status lw_prepare(const lw_context *context, const void *command, size_t command_bytes,
                            void *prepared, size_t prepared_bytes, lw_error *error);

/* Gives the bits of lw_execute, with its checks of addresses, overlaps and values. The context supplies the
 * scratch, the parallel-for, the regions and the trace. `prepared` is only read, and `buffers` are pointers
 * of this program, which no region translates. */
LW_API lw_status lw_run_prepared(const lw_context *context, const void *prepared, void *const *buffers,
                                 size_t buffer_count, lw_error *error);

#endif
