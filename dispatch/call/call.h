/* One call of an entry point, as an operation sees it. */
#ifndef LW_DISPATCH_CALL_CALL_H
#define LW_DISPATCH_CALL_CALL_H

#include "abi/tensor/view.h"
#include "dispatch/cpu/cpu.h"
#include "kernels/range.h"

#include <lanewise/command.h>

struct lw_call;

/* What planning finds out, for the entry points. */
typedef struct lw_needs {
    int64_t work;
    size_t scratch_bytes; /* Aligned. */
    const char *kernel;   /* Its name without the tier, unless the operation describes itself. */
    lw_tier tier;
    uint32_t flags;    /* LW_INFO_* */
    size_t plan_bytes; /* Those that are in use. */
    size_t kept_bytes; /* What `keep` writes. */
    /* `keep` may set this. It binds and runs without a copy of the plan. If anything is unusual it returns
     * false, having done nothing. */
    bool (*run_in_place)(const struct lw_call *call, const void *plan);
    bool moves_plan;    /* Firmware runs the plan from the end of the scratch, since its stack is small. */
    bool keeps_command; /* Binding or running reads the command again. */
} lw_needs;

typedef struct lw_call {
    lw_report report;
    lw_context context; /* At this release's size; threads is at least 1. */
    lw_bus bus;
    lw_tiers tiers;
    lw_header header;
    const uint8_t *command; /* Unaligned. It holds at least the outputs. */
    size_t command_bytes;
    lw_needs *needs;
    uint8_t *packed; /* NULL, except in lw_pack_weights. */
    size_t packed_bytes;
    uint8_t *scratch; /* Aligned, once it is taken. */
    void *allocation; /* Freed when the call ends. */
} lw_call;

/* The steps of an operation. A plan is copied between them, so each step sets anew the pointers into it. */
typedef struct lw_op {
    size_t plan_bytes;
    /* Checks the descriptors, and chooses kernels and blocks. It reads no data but the header of packed
     * weights. */
    lw_status (*plan)(const lw_call *call, void *plan);
    /* Turns addresses into pointers, checks values and overlaps, and takes scratch. Only this can still fail.
     */
    lw_status (*bind)(lw_call *call, void *plan);
    void (*run)(const lw_call *call, void *plan);

    /* The rest may be NULL. This one tells a query what takes too long to find for every call. */
    void (*describe)(const lw_call *call, void *plan, lw_info *info);
    /* For a prepared command, does the part of `bind` that concerns constants. `memory` is aligned as
     * scratch. */
    lw_status (*keep)(const lw_call *call, void *plan, uint8_t *memory);
    /* lw_pack_weights, in place of all the others. */
    lw_status (*pack)(const lw_call *call, void *plan);

    /* A block of at most short_block_bytes cannot hold what the last spared_plan_bytes of a plan are for, so
     * those take no stack. */
    uint16_t short_block_bytes, spared_plan_bytes;
} lw_op;

/* A caller's context, of any release or NULL, at this release's size. */
lw_status lw_read_context(const lw_context *given, lw_context *context, const lw_report *report);

/* Copies parameters out of the block. What lies past its end reads as zero. */
void lw_read_params(const lw_call *call, size_t offset, void *params, size_t bytes);

/* The first byte in [from, to) that is not zero, or `to`. */
size_t lw_first_set_byte(const void *bytes, size_t from, size_t to);

/* lw_view_open on the descriptor at `offset`, which may lie past the block's end if it is optional. */
lw_status lw_open_tensor(const lw_call *call, size_t offset, const char *name, unsigned options,
                         lw_view *view);

/* The offset and the name of a tensor in the struct lw_<op>_command, as two arguments of such a function. */
#define LW_MEMBER(op, member) offsetof(lw_##op##_command, member), #member

/* The extremes of a tensor's quantization parameters, as stored. */
typedef struct lw_quant_bounds {
    float least_scale, most_scale;
    lw_range zero_points;
} lw_quant_bounds;

static inline lw_status lw_bind_data(const lw_call *call, lw_view *view) {
    return lw_view_bind_data(view, &call->bus, &call->report);
}

/* Whether a prepared command is given the data, the scales or the zero points anew in each run. */
static inline bool lw_has_buffer(const lw_view *view) {
    return (view->elements && lw_is_buffer(view->storage.addr)) ||
           (view->quant.count &&
            (lw_is_buffer(view->quant.scale_addr) || lw_is_buffer(view->quant.zero_point_addr)));
}

/* Binds packed weights while planning, so that their header can be read. Others, and those that have no
 * address yet, stay as they are. */
lw_status lw_bind_if_packed(const lw_call *call, lw_view *weights);

/* Binds a view's data and parameters, and checks every scale and zero point. `bounds` may be NULL. */
lw_status lw_bind_tensor(const lw_call *call, lw_view *view, lw_quant_bounds *bounds);

/* Binds and checks the parameters alone. Without `with_scales`, no scale in memory is read. */
lw_status lw_bind_quant(const lw_call *call, lw_view *view, bool with_scales, lw_quant_bounds *bounds);

lw_range lw_range_of(lw_tiers tiers, const uint8_t *values, size_t count);

/* The work of an output whose elements have `terms` terms each. Zeroing its padding counts too. */
int64_t lw_work_of(const lw_view *output, int64_t terms);

/* Notes the work, and refuses it past a limit. This comes before any loop that the sizes drive. */
lw_status lw_admit_work(const lw_call *call, int64_t work);

static inline void lw_name_kernel(const lw_call *call, const char *name, lw_tier tier) {
    call->needs->kernel = name;
    call->needs->tier = tier;
}

#define LW_SCRATCH_ALIGN 64

/* What lw_info.scratch_bytes must say for `bytes` of aligned scratch. */
static inline size_t lw_scratch_needed(size_t bytes) {
    return bytes ? bytes + LW_SCRATCH_ALIGN - 1 : 0;
}

/* Sets call->scratch to the bytes that the plan needs, from the context or the heap; at most once per call.
 * Refuses scratch that is too small or that overlaps one of the bound views. */
lw_status lw_take_scratch(lw_call *call, const lw_view *const *views, size_t view_count);

/* Refuses scratch that overlaps one more view. */
lw_status lw_check_scratch_apart(const lw_call *call, const lw_view *view);

#endif
