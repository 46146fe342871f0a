/* Packs a stored program's plain or stale weights once, for this CPU. They go to a second read-only region.
 * Whatever goes wrong leaves a command as it was, for lw_finish_schedule to judge. */
#include "abi/base/checked.h"
#include "abi/formats/program/format.h"
#include "dispatch/program/schedule/schedule.h"

#include <lanewise/describe.h>

#include <stdlib.h>

enum { PACKED_ALIGNMENT = 64 };
/* Aliases of a few constants could otherwise ask for any amount of memory. */
enum { MOST_GROWTH = 16 };

/* The packed copy of a tensor. Commands share it if they would pack it alike. */
typedef struct packed_copy {
    uint64_t offset, bytes;
    uint32_t first_user; /* 1 + the command that it is packed for, or 0. */
} packed_copy;

/* The descriptor and the index of the weights of a GEMM or a convolution, if they lie in the file. */
static lw_tensor *weights_of(const lw_schedule *schedule, const lw_program *program, uint32_t index,
                             uint32_t *tensor) {
    lw_gemm_command *layer = lw_block_of(schedule, lw_instruction_at(schedule, index));
    const uint16_t op_type = layer->header.op_type;
    lw_command_record record;
    lw_read_record(program, LW_COMMANDS, index, &record);
    if ((op_type != LW_OP_GEMM && op_type != LW_OP_CONV && op_type != LW_OP_TRANSPOSED_CONV) ||
        record.use_count < 2)
        return NULL;
    const lw_use use = lw_read_use(program, &record, 1);
    *tensor = use.tensor;
    const bool is_in_file = layer->weights.storage.addr >> LW_REGION_SHIFT == 1;
    return use.offset == offsetof(lw_gemm_command, weights) && is_in_file ? &layer->weights : NULL;
}

static lw_status query(const lw_context *context, const lw_schedule *schedule, uint32_t index,
                       lw_info *info) {
    const lw_scheduled *instruction = lw_instruction_at(schedule, index);
    return lw_query(context, lw_block_of(schedule, instruction), instruction->block_bytes, info, NULL);
}

static uint64_t plan_copies(const lw_context *context, const lw_schedule *schedule, const lw_program *program,
                            packed_copy *copies) {
    uint64_t total = 0;
    for (uint32_t i = 0, tensor; i < program->command_count; i++) {
        lw_info info;
        if (!weights_of(schedule, program, i, &tensor) || copies[tensor].first_user ||
            query(context, schedule, i, &info) != LW_OK ||
            !(info.flags & (LW_INFO_WEIGHTS_PLAIN | LW_INFO_WEIGHTS_STALE)) ||
            total + info.packed_bytes > MOST_GROWTH * program->regions[0].bytes)
            continue;
        copies[tensor] = (packed_copy){total, info.packed_bytes, 1 + i};
        total += (uint64_t)lw_round_up((int64_t)info.packed_bytes, PACKED_ALIGNMENT);
    }
    return total;
}

static bool pack_alike(const lw_schedule *schedule, uint32_t first, uint32_t second) {
    const lw_conv_command *a = lw_block_of(schedule, lw_instruction_at(schedule, first)),
                          *b = lw_block_of(schedule, lw_instruction_at(schedule, second));
    const size_t windows = offsetof(lw_conv_command, reserved) - offsetof(lw_conv_command, groups);
    return a->header.op_type == b->header.op_type &&
           (a->header.op_type == LW_OP_GEMM || memcmp(&a->groups, &b->groups, windows) == 0);
}

static void use_copy(const lw_context *context, const lw_schedule *schedule, uint32_t index,
                     lw_tensor *weights, packed_copy *copy) {
    const lw_scheduled *instruction = lw_instruction_at(schedule, index);
    const lw_region *region = &schedule->regions[LW_PACKED_REGION];
    uint8_t *bytes = (uint8_t *)region->local + copy->offset;
    if (copy->first_user == 1 + index &&
        lw_pack_weights(context, lw_block_of(schedule, instruction), instruction->block_bytes, bytes,
                        (size_t)copy->bytes, NULL) != LW_OK) {
        copy->first_user = 0;
        return;
    }
    const lw_tensor plain = *weights;
    lw_set_packed(weights, bytes, (size_t)copy->bytes);
    weights->storage.addr = region->address + copy->offset;
    if (query(context, schedule, index, NULL) != LW_OK)
        *weights = plain;
}

lw_status lw_pack_schedule(const lw_context *given, lw_schedule *schedule, const lw_program *program,
                           const lw_report *report) {
    lw_context context;
    LW_TRY(lw_schedule_context(schedule, given, &context, report));
    packed_copy *copies = calloc(program->tensor_count + 1, sizeof *copies);
    if (!copies)
        return LW_OUT_OF_MEMORY(report);
    const uint64_t total = plan_copies(&context, schedule, program, copies);
    void *memory = total && total < SIZE_MAX ? lw_allocate_aligned(PACKED_ALIGNMENT, (size_t)total) : NULL;
    if (memory) {
        schedule->regions[LW_PACKED_REGION] = (lw_region){.address = lw_region_address(1 + LW_MAX_MEMORIES),
                                                          .bytes = total,
                                                          .local = memset(memory, 0, (size_t)total)};
        context.region_count = 2;
    }
    for (uint32_t i = 0, tensor; memory && i < program->command_count; i++) {
        lw_tensor *weights = weights_of(schedule, program, i, &tensor);
        if (weights && copies[tensor].first_user && copies[tensor].first_user <= 1 + i &&
            pack_alike(schedule, copies[tensor].first_user - 1, i))
            use_copy(&context, schedule, i, weights, &copies[tensor]);
    }
    free(copies);
    return total && !memory ? LW_OUT_OF_MEMORY(report) : LW_OK;
}
