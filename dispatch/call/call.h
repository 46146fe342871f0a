/* One call of an entry point, as an operation sees it. */
#ifndef LW_DISPATCH_CALL_CALL_H
#define LW_DISPATCH_CALL_CALL_H

#include "abi/tensor/view.h"
#include "dispatch/cpu/cpu.h"
#include "kernels/range.h"

#include <lanewise/command.h>

typedef enum lw_purpose { LW_TO_EXECUTE, LW_TO_QUERY, LW_TO_PACK } lw_purpose;

typedef struct lw_call {
    lw_purpose purpose;
    lw_report report;
    lw_context context; /* At this release's size; threads is at least 1. */
    lw_tiers tiers;
    lw_header header;
    const uint8_t *command; /* Unaligned. It holds at least the outputs. */
    size_t command_bytes;
    lw_info *info;   /* LW_TO_QUERY: zeroed, and handed on only if the operation succeeds. */
    uint8_t *packed; /* LW_TO_PACK */
    size_t packed_bytes;
    void *allocation; /* Freed when the call ends. */
    /* In firmware, an operation may leave its work here, to be done once its frames are off the stack. */
    void (*resume)(const void *parked);
    const void *parked;
} lw_call;

/* A caller's context, of any release or NULL, at this release's size. */
lw_status lw_read_context(const lw_context *given, lw_context *context, const lw_report *report);

/* Copies parameters out of the block. What lies past its end reads as zero. */
void lw_read_params(const lw_call *call, size_t offset, void *params, size_t bytes);

/* The first byte in [from, to) that is not zero, or `to`. */
size_t lw_first_set_byte(const void *bytes, size_t from, size_t to);

/* lw_view_open on the descriptor at `offset`, which may lie past the block's end if it is optional. */
lw_status lw_open_tensor(const lw_call *call, size_t offset, const char *name, unsigned options,
                         lw_view *view);

/* The extremes of a tensor's quantization parameters, as stored. */
typedef struct lw_quant_bounds {
    float least_scale, most_scale;
    lw_range zero_points;
} lw_quant_bounds;

/* Binds a view's data and parameters, and checks every scale and zero point. `bounds` may be NULL. */
lw_status lw_bind_tensor(const lw_call *call, lw_view *view, lw_quant_bounds *bounds);

/* Binds and checks the parameters alone. Without `with_scales`, no scale in memory is read. */
lw_status lw_bind_quant(const lw_call *call, lw_view *view, bool with_scales, lw_quant_bounds *bounds);

lw_range lw_range_of(lw_tiers tiers, const uint8_t *values, size_t count);

/* The work of an output whose elements have `terms` terms each. Zeroing its padding counts too. */
int64_t lw_work_of(const lw_view *output, int64_t terms);

/* Refuses work past a limit, or in a query reports it. This comes before any loop that the sizes drive. */
lw_status lw_admit_work(const lw_call *call, int64_t work);

#define LW_SCRATCH_ALIGN 64

/* What lw_info.scratch_bytes must say for `bytes` of aligned scratch. */
static inline size_t lw_scratch_needed(size_t bytes) {
    return bytes ? bytes + LW_SCRATCH_ALIGN - 1 : 0;
}

/* Aligned scratch, from the context or the heap; at most once per call. Refuses scratch that is too small
 * or that overlaps one of the bound views. */
lw_status lw_take_scratch(lw_call *call, size_t bytes, const lw_view *const *views, size_t view_count,
                          uint8_t **scratch);

#endif
