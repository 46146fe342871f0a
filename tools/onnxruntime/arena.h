/* Offsets for a group's buffers, in a time that grows with their number alone. */
#ifndef LANEWISE_ONNXRUNTIME_ARENA_H
#define LANEWISE_ONNXRUNTIME_ARENA_H

#include "ort.h"

#include <lanewise/plan.h>

/* Lifetimes lie within [0, times], and none is empty. An alias is only a wish. */
OrtStatus *ep_plan_arena(lw_buffer *buffers, size_t count, size_t times, uint64_t *bytes);

#endif
