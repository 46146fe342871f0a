/* The commands of a streaming model take less time than the checks of lw_run_prepared. In a stored program,
 * those checks always pass for a dense copy and for a layer that is one call of its kernel, if the two
 * tensors are apart within their buffers and the buffers are apart from each other. Such commands skip them.
 */
#include "abi/tensor/overlap.h"
#include "dispatch/execute.h"
#include "dispatch/layer/steps.h"
#include "dispatch/program/schedule/schedule.h"

/* From here on, a copy gains from threads and streaming stores. */
enum { MOST_COPIED_BYTES = 64 << 10 };

/* Where a tensor lies in its instruction's buffers, if its first element is its lowest and its quantization
 * is in its descriptor. */
static bool locate(const lw_tensor *tensor, bool needs_dense, lw_buffer_place *place) {
    lw_view view;
    if (lw_view_open(&view, tensor, "", LW_VIEW_INPUT, &(lw_report){0}) != LW_OK || view.kind != LW_STRIDED ||
        view.padded || view.quant.count || !view.elements || view.low)
        return false;
    int64_t bytes = view.type->bytes;
    for (uint32_t axis = view.rank; needs_dense && axis-- > 0; bytes *= view.sizes[axis])
        if (view.sizes[axis] != 1 && view.strides[axis] != bytes)
            return false;
    *place = (lw_buffer_place){tensor->storage.addr % LW_BUFFER_SPAN +
                                   (uint64_t)tensor->storage.storage_offset_bytes,
                               (uint64_t)view.high, lw_use_at(tensor->storage.addr)};
    return place->use != LW_NO_INDEX;
}

static bool keeps_bits(const lw_convert_command *command) {
    const lw_tensor *a = &command->input, *b = &command->output;
    return a->dtype == b->dtype && a->flags == b->flags && a->quant.scheme == b->quant.scheme &&
           a->quant.scale == b->quant.scale && a->quant.zero_point == b->quant.zero_point;
}

void lw_plan_unchecked(const lw_schedule *schedule, lw_scheduled *instruction) {
    const lw_prepared *prepared = instruction->prepared;
    const lw_convert_command *copy = lw_block_of(schedule, instruction);
    const uint32_t op_type = prepared->header.op_type, *uses = lw_uses_of(schedule, instruction);
    const bool is_copy = op_type == LW_OP_CONVERT && keeps_bits(copy);
    /* Fixed point does not depend on the thread's float mode. */
    const lw_byte_layer *job = (const lw_byte_layer *)prepared->plan;
    const bool is_layer = (op_type == LW_OP_GEMM || op_type == LW_OP_CONV) && prepared->needs.run_in_place &&
                          prepared->policy == LW_POLICY_SILENT && job->layer.stage.kind > LW_STAGE_REQUANT;
    lw_buffer_place from, to;
    if (!(is_copy || is_layer) || !locate(&copy->input, is_copy, &from) ||
        !locate(is_copy ? &copy->output : &((const lw_gemm_command *)copy)->output, is_copy, &to))
        return;
    const bool meet = uses[from.use] == uses[to.use] && from.offset < to.offset + to.bytes &&
                      to.offset < from.offset + from.bytes;
    if (!meet && (is_layer || to.bytes <= MOST_COPIED_BYTES))
        instruction->unchecked = (lw_unchecked){from, to, is_copy};
}

bool lw_allows_unchecked(const lw_schedule *schedule, void *const *buffers, const void *scratch,
                         uint64_t scratch_bytes) {
    const lw_region *file = &schedule->regions[LW_FILE_REGION];
    bool meet = !file->bytes || !buffers || lw_ranges_meet(scratch, scratch_bytes, file->local, file->bytes);
    for (uint32_t i = 0; i < schedule->callers_buffers && !meet; i++) {
        const uint64_t bytes = schedule->buffers[i].bytes;
        meet = lw_ranges_meet(buffers[i], bytes, scratch, scratch_bytes) ||
               lw_ranges_meet(buffers[i], bytes, file->local, file->bytes);
        for (uint32_t other = 0; other < i; other++)
            meet |= lw_ranges_meet(buffers[i], bytes, buffers[other], schedule->buffers[other].bytes);
    }
    return !meet;
}

void lw_run_unchecked(const lw_scheduled *instruction, void *const *buffers, uint8_t *scratch) {
    const lw_unchecked *unchecked = &instruction->unchecked;
    const uint8_t *from = (const uint8_t *)buffers[unchecked->from.use] + unchecked->from.offset;
    uint8_t *to = (uint8_t *)buffers[unchecked->to.use] + unchecked->to.offset;
    if (unchecked->is_copy) {
        /* Optimizing for size, GCC makes a memcpy `rep movsb`, which is slow to start. */
        memmove(to, from, (size_t)unchecked->to.bytes);
        return;
    }
    const lw_prepared *prepared = instruction->prepared;
    const lw_byte_layer *job = (const lw_byte_layer *)prepared->plan;
    lw_call call;
    call.tiers = prepared->tiers; /* A driver's one call reads nothing else of it. */
    job->driver.common.driver->call_once(&call, &job->layer, &job->driver.common, from, to,
                                         scratch + -(uintptr_t)scratch % LW_SCRATCH_ALIGN);
}
