/* Fusion. A follower is an addition or a table that alone reads an 8-bit layer's result. The two become one
 * command with an lw_fusion, which has the bits of both. It runs at the follower's time, when the residual is
 * there, and may be the layer of a further follower. */
#include "dispatch/program/schedule/schedule.h"

#include <lanewise/layers.h>

#include <stdlib.h>
#include <string.h>

typedef union fused_block {
    lw_gemm_command layer; /* A CONV starts with the same fields. */
    lw_fused_gemm_command gemm;
    lw_fused_conv_command conv;
} fused_block;

/* The tensors of a follower. */
typedef struct follower {
    const lw_tensor *result; /* The layer's, as the follower describes it. */
    const lw_tensor *other;  /* The residual, or the table. */
    const lw_tensor *output;
    const lw_binary_command *sum; /* NULL for a table. */
} follower;

static lw_fusion *fusion_of(fused_block *block) {
    return block->layer.header.op_type == LW_OP_GEMM ? &block->gemm.fusion : &block->conv.fusion;
}

static size_t fused_bytes(const fused_block *block) {
    return block->layer.header.op_type == LW_OP_GEMM ? sizeof block->gemm : sizeof block->conv;
}

/* LW_OP_ numbers start above 0, which here stands for an instruction that cannot be fused. */
static uint32_t operation_of(const lw_schedule *schedule, const lw_scheduled *instruction) {
    const bool is_plain = instruction->block_bytes && (!instruction->function || instruction->is_fallback);
    return is_plain ? ((const lw_header *)lw_block_of(schedule, instruction))->op_type : 0;
}

static bool is_strided(const lw_tensor *tensor) {
    return tensor->physical_kind == LW_STRIDED && !tensor->physical.strided.rank &&
           tensor->logical.rank <= LW_MAX_RANK;
}

static bool same_axes(const lw_tensor *a, const lw_tensor *b) {
    const lw_strided_view *first = &a->logical, *second = &b->logical;
    return is_strided(a) && is_strided(b) && first->rank == second->rank &&
           memcmp(first->sizes, second->sizes, first->rank * sizeof *first->sizes) == 0 &&
           memcmp(first->axis_semantics, second->axis_semantics, first->rank) == 0;
}

static bool has_one_pair(const lw_tensor *tensor) {
    return tensor->quant.scheme == LW_QUANT_PER_TENSOR && !tensor->quant.param_count && !tensor->flags &&
           tensor->quant.scale > 0;
}

/* Of the first element, within its buffer. */
static uint64_t offset_of(const lw_tensor *tensor) {
    return tensor->storage.addr % LW_BUFFER_SPAN + (uint64_t)tensor->storage.storage_offset_bytes;
}

/* Whether the two have the same elements. The follower's axes may be in another order, and axes of size 1 do
 * not count. `axes` gets the follower's axis for each of the layer's. */
static bool match_axes(const lw_tensor *written, const lw_tensor *read, uint32_t axes[LW_MAX_RANK]) {
    const lw_strided_view *ours = &written->logical, *theirs = &read->logical;
    unsigned unmatched = 0;
    if (!is_strided(written) || written->dtype != read->dtype || offset_of(written) != offset_of(read))
        return false;
    for (uint32_t axis = 0; axis < theirs->rank; axis++)
        unmatched |= (unsigned)(theirs->sizes[axis] != 1) << axis;
    for (uint32_t axis = 0; axis < ours->rank; axis++) {
        uint32_t found = 0;
        while (ours->sizes[axis] != 1 &&
               !(unmatched >> found & 1 && theirs->sizes[found] == ours->sizes[axis] &&
                 theirs->strides_bytes[found] == ours->strides_bytes[axis]))
            if (++found >= theirs->rank)
                return false;
        unmatched &= ~((unsigned)(ours->sizes[axis] != 1) << found);
        axes[axis] = found;
    }
    return !unmatched;
}

/* A follower's tensor in the fused command, whose list has the layer's `shift` buffers first. */
static lw_tensor renumbered(const lw_tensor *tensor, uint32_t shift) {
    lw_tensor copy = *tensor;
    uint64_t *const addresses[] = {&copy.storage.addr, &copy.quant.scale_addr, &copy.quant.zero_point_addr};
    for (unsigned i = 0; i < 3; i++)
        *addresses[i] += lw_use_at(*addresses[i]) == LW_NO_INDEX ? 0 : shift * LW_BUFFER_SPAN;
    return copy;
}

/* The same, with the axes of the layer's result. */
static lw_tensor rearranged(const lw_tensor *tensor, uint32_t shift, const lw_tensor *result,
                            const uint32_t *axes) {
    lw_tensor copy = renumbered(tensor, shift);
    copy.logical = result->logical;
    for (uint32_t axis = 0; axis < copy.logical.rank; axis++)
        if (copy.logical.sizes[axis] != 1)
            copy.logical.strides_bytes[axis] = tensor->logical.strides_bytes[axes[axis]];
    return copy;
}

/* Adds the follower to a layer's block, unless its tensors do not allow that. */
static bool extend_block(fused_block *block, const follower *next, uint32_t shift) {
    const lw_tensor result = block->layer.output;
    lw_fusion *fusion = fusion_of(block);
    uint32_t axes[LW_MAX_RANK];
    if ((result.dtype != LW_INT8 && result.dtype != LW_UINT8) || result.dtype != next->output->dtype ||
        fusion->table.dtype != LW_ABSENT || !same_axes(next->result, next->output) ||
        !match_axes(&result, next->result, axes))
        return false;
    block->layer.output = rearranged(next->output, shift, &result, axes);
    if (!next->sum) {
        /* A table reads no quantization, so the output keeps that of the table's input. */
        block->layer.output.quant = result.quant;
        block->layer.output.flags = result.flags;
        fusion->table = renumbered(next->other, shift);
        return true;
    }
    /* The same pair on both sides, since a fusion has only one for the layer's result. */
    if (!lw_all_zero(fusion, sizeof *fusion) || !same_axes(next->other, next->output) ||
        !has_one_pair(next->other) || !has_one_pair(next->output) || !has_one_pair(&result) ||
        !has_one_pair(next->result) || result.quant.scale != next->result->quant.scale ||
        result.quant.zero_point != next->result->quant.zero_point)
        return false;
    fusion->residual = rearranged(next->other, shift, &result, axes);
    fusion->result_scale = result.quant.scale;
    fusion->result_zero_point = result.quant.zero_point;
    fusion->sum_params = next->sum->params;
    fusion->residual_first = next->other == &next->sum->a;
    return true;
}

/* Whether the layer can wait for its follower: it writes nothing but its result, and nothing writes what it
 * reads until the follower has run. */
static bool can_wait(const lw_schedule *schedule, uint32_t index, uint32_t result, uint32_t output) {
    const lw_scheduled *layer = lw_instruction_at(schedule, index);
    const fused_block *block = lw_block_of(schedule, layer);
    const uint32_t *uses = lw_uses_of(schedule, layer);
    if (lw_buffer_of(schedule, layer, &block->layer.output) != result ||
        layer->block_bytes > fused_bytes(block))
        return false;
    for (uint32_t i = 0; i < layer->use_count; i++) {
        if (uses[i] == LW_NO_INDEX || i == lw_use_at(block->layer.output.storage.addr))
            continue;
        if (uses[i] == result || uses[i] == output || schedule->buffers[uses[i]].last_writer > index)
            return false;
    }
    return true;
}

/* The follower takes over the layer's block and buffers. The result between them needs no buffer any more. */
static void merge(lw_schedule *schedule, uint32_t first, uint32_t second, uint32_t result,
                  const fused_block *block) {
    lw_scheduled *layer = lw_instruction_at(schedule, first), *next = lw_instruction_at(schedule, second);
    uint32_t uses[LW_MAX_INSTRUCTION_BUFFERS];
    memcpy(uses, lw_uses_of(schedule, layer), layer->use_count * sizeof *uses);
    memcpy(uses + layer->use_count, lw_uses_of(schedule, next), next->use_count * sizeof *uses);
    const uint32_t count = layer->use_count + next->use_count;
    for (uint32_t i = 0; i < count; i++)
        uses[i] = uses[i] == result ? LW_NO_INDEX : uses[i];
    const size_t list = lw_append(&schedule->uses, uses, count * sizeof *uses, 1);
    next->first_use = (uint32_t)(list / sizeof *uses);
    next->use_count = count;
    next->written <<= layer->use_count;
    next->block = layer->block;
    next->block_bytes = (uint32_t)fused_bytes(block);
    next->function = NULL;
    next->info.fused_with = first;
    memcpy(lw_block_of(schedule, next), block, next->block_bytes);
    free(layer->prepared);
    *layer = (lw_scheduled){.info = {.fused_with = layer->info.fused_with, .fused_into = second}};
}

/* 1 + the index of the instruction that wrote a tensor which nothing else touches, or 0. */
static uint32_t only_writer(const lw_schedule *schedule, const lw_scheduled *reader,
                            const lw_tensor *tensor) {
    const uint32_t buffer = lw_buffer_of(schedule, reader, tensor);
    const bool is_private = lw_is_in_arena(schedule, buffer) && schedule->buffers[buffer].users == 2;
    return is_private ? schedule->buffers[buffer].last_writer : 0;
}

static bool try_to_fuse(const lw_context *context, lw_schedule *schedule, uint32_t index,
                        const follower *next) {
    lw_scheduled *instruction = lw_instruction_at(schedule, index);
    const uint32_t writer = only_writer(schedule, instruction, next->result);
    const lw_scheduled *layer = writer ? lw_instruction_at(schedule, writer - 1) : NULL;
    const uint32_t operation = layer ? operation_of(schedule, layer) : 0,
                   result = lw_buffer_of(schedule, instruction, next->result),
                   output = lw_buffer_of(schedule, instruction, next->output);
    if ((operation != LW_OP_GEMM && operation != LW_OP_CONV) || output == LW_NO_INDEX || output == result ||
        lw_buffer_of(schedule, instruction, next->other) == result ||
        layer->use_count + instruction->use_count > LW_MAX_INSTRUCTION_BUFFERS ||
        !can_wait(schedule, writer - 1, result, output))
        return false;
    fused_block block;
    const fused_block *plain = lw_block_of(schedule, layer);
    memcpy(&block, plain, fused_bytes(plain));
    /* The follower is queried because the fused block leaves out some of its fields, and must not hide a
     * fault in them. */
    if (!extend_block(&block, next, layer->use_count) ||
        lw_query(context, lw_block_of(schedule, instruction), instruction->block_bytes, NULL, NULL) !=
            LW_OK ||
        lw_prepare_instruction(context, instruction, &block, fused_bytes(&block), NULL) != LW_OK)
        return false;
    merge(schedule, writer - 1, index, result, &block);
    return true;
}

/* A layer with so few results is quicker as one call of its kernel, which a fused one never is. */
static bool has_few_elements(const lw_tensor *tensor) {
    enum { MOST = 4 };
    uint64_t count = 1;
    for (uint32_t axis = 0; is_strided(tensor) && axis < tensor->logical.rank && count <= MOST; axis++)
        count *= (uint64_t)tensor->logical.sizes[axis];
    return count <= MOST;
}

static void fuse_follower(const lw_context *context, lw_schedule *schedule, uint32_t index) {
    const lw_scheduled *instruction = lw_instruction_at(schedule, index);
    const uint32_t operation = operation_of(schedule, instruction);
    if (operation == LW_OP_ACTIVATION) {
        const lw_activation_command *lookup = lw_block_of(schedule, instruction);
        if (lookup->function == LW_FUNCTION_TABLE && !has_few_elements(&lookup->input))
            try_to_fuse(context, schedule, index,
                        &(follower){&lookup->input, &lookup->table, &lookup->output, NULL});
    } else if (operation == LW_OP_BINARY) {
        const lw_binary_command *sum = lw_block_of(schedule, instruction);
        const follower ways[] = {{&sum->a, &sum->b, &sum->output, sum},
                                 {&sum->b, &sum->a, &sum->output, sum}};
        /* The later layer is tried first, since its input has the shorter wait. */
        const bool later =
            only_writer(schedule, instruction, &sum->b) > only_writer(schedule, instruction, &sum->a);
        if (sum->function == LW_BINARY_ADD && !try_to_fuse(context, schedule, index, &ways[later]))
            try_to_fuse(context, schedule, index, &ways[!later]);
    }
}

void lw_fuse_schedule(const lw_context *context, lw_schedule *schedule) {
    for (uint32_t index = 0; index < schedule->instruction_count; index++) {
        fuse_follower(context, schedule, index);
        if (schedule->uses.failed)
            return;
        const lw_scheduled *instruction = lw_instruction_at(schedule, index);
        const uint32_t *uses = lw_uses_of(schedule, instruction);
        for (uint32_t i = 0; i < instruction->use_count; i++)
            if (uses[i] != LW_NO_INDEX && instruction->written >> i & 1)
                schedule->buffers[uses[i]].last_writer = index + 1;
    }
}

uint32_t lw_overwritable_residual(const lw_schedule *schedule, const lw_scheduled *instruction) {
    if (instruction->info.fused_with == LW_NO_INDEX || !instruction->block_bytes)
        return LW_NO_INDEX;
    fused_block *block = lw_block_of(schedule, instruction);
    const lw_tensor *residual = &fusion_of(block)->residual, *output = &block->layer.output;
    const uint32_t buffer = lw_buffer_of(schedule, instruction, residual),
                   *uses = lw_uses_of(schedule, instruction);
    uint32_t listed = 0; /* More than once if the layer reads that buffer too. */
    for (uint32_t i = 0; i < instruction->use_count; i++)
        listed += uses[i] == buffer;
    const bool in_place = residual->dtype == output->dtype && offset_of(residual) == offset_of(output) &&
                          lw_buffer_of(schedule, instruction, &fusion_of(block)->table) != buffer &&
                          memcmp(residual->logical.strides_bytes, output->logical.strides_bytes,
                                 sizeof output->logical.strides_bytes) == 0;
    return listed == 1 && in_place ? buffer : LW_NO_INDEX;
}
