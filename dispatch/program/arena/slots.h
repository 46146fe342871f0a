#ifndef LW_DISPATCH_PROGRAM_ARENA_SLOTS_H
#define LW_DISPATCH_PROGRAM_ARENA_SLOTS_H

#include "dispatch/program/arena/input.h"

enum { LW_SLOT_ALIGNMENT = 64 };

/* Plans one arena while a caller waits. Every buffer has that alignment, and a lifetime within [0, times]
 * that is not empty, and they are in the order of their starts. An alias starts at the last moment of the
 * buffer that it names, and has its size. It may be given memory of its own. */
lw_status lw_plan_in_linear_time(lw_buffer *buffers, size_t count, size_t times, uint64_t *bytes,
                                 const lw_report *report);

#endif
