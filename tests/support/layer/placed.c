#include "tests/support/layer/placed.h"

#include <stdio.h>
#include <string.h>

lw_conv_command bare_command(const layer_shape *shape, uint32_t input, uint32_t weights) {
    int64_t sizes[LW_MAX_RANK];
    lw_conv_command command = lw_make_conv(NULL, NULL, NULL, NULL);
    command.input = lw_dense(input, NULL, shape_of_input(shape, sizes), sizes);
    command.weights = lw_dense(weights, NULL, shape_of_weights(shape, sizes), sizes);
    command.output = lw_dense(LW_INT32, NULL, shape_of_output(shape, sizes), sizes);
    if (shape->spatial_rank == 0) {
        command.header.op_type = LW_OP_GEMM;
        return command;
    }
    command.groups = (uint32_t)shape->groups;
    for (uint32_t i = 0; i < shape->spatial_rank; i++) {
        command.stride[i] = (uint32_t)shape->axes[i].stride;
        command.dilation[i] = (uint32_t)shape->axes[i].dilation;
        command.pad_before[i] = (uint32_t)shape->axes[i].before;
        command.pad_after[i] = (uint32_t)shape->axes[i].after;
    }
    return command;
}

/* Says the same in other words: 0 for 1, and noise past the last spatial axis. */
static void respell_windows(lw_conv_command *command, uint32_t spatial_rank, rng *random) {
    if (rng_chance(random, 50)) {
        command->groups *= command->groups != 1;
        for (uint32_t i = 0; i < spatial_rank; i++) {
            command->stride[i] *= command->stride[i] != 1;
            command->dilation[i] *= command->dilation[i] != 1;
        }
    }
    for (uint32_t i = rng_chance(random, 20) ? spatial_rank : LW_MAX_SPATIAL; i < LW_MAX_SPATIAL; i++)
        command->stride[i] = command->dilation[i] = command->pad_before[i] = command->pad_after[i] =
            UINT32_MAX;
}

typedef struct placer {
    site *memory;
    line *notes;
    int percent_odd;
    const char *letters; /* A convolution's tags, in the untagged order. */
} placer;

/* Channels first, any order, or the usual one. With one tag missing, the others must be ignored. */
static void pick_axis_order(const placer *how, uint32_t rank, size_t *order, char *letters) {
    rng *random = &how->memory->random;
    const int64_t choice = rng_chance(random, how->percent_odd) ? rng_between(random, 1, 4) : 0;
    for (size_t axis = 0; axis < rank; axis++)
        order[axis] = choice != 1 || axis == 0 ? axis : axis == 1 ? rank - 1 : axis - 1;
    if (choice == 2)
        rng_permutation(random, order, rank);
    for (size_t axis = 0; choice && axis < rank; axis++)
        letters[axis] = how->letters[choice == 3 ? rank - 1 - axis : order[axis]];
    if (choice == 3)
        letters[rng_between(random, 0, rank - 1)] = '?';
}

static lw_tensor place(const placer *how, const operand *tensor, placed_output *output) {
    rng *random = &how->memory->random;
    size_t order[LW_MAX_RANK];
    char letters[LW_MAX_RANK + 1] = "";
    const bool taggable = how->letters && tensor->rank > 2;
    if (taggable)
        pick_axis_order(how, tensor->rank, order, letters);
    const layout_kind kind = rng_chance(random, how->percent_odd)
                                 ? (layout_kind)rng_between(random, 1, LAYOUT_KINDS - 1)
                                 : LAYOUT_DENSE;
    lw_tensor descriptor = site_place(how->memory, tensor, taggable ? order : NULL, kind, output);
    if (letters[0])
        lw_set_axes(&descriptor, letters);
    if (tensor->dtype != LW_ABSENT)
        line_add(how->notes, " %s%s%s", layout_name(kind), letters[0] ? ":" : "", letters);
    return descriptor;
}

/* The fixed-point modes read no scale, and a bias's quantization is ignored. */
static void spoil_unread_fields(lw_conv_command *command, rng *random) {
    if (command->requant != LW_REQUANT_FLOAT && rng_chance(random, 30))
        command->input.quant.scale_addr = command->weights.quant.scale_addr = 0;
    if (rng_chance(random, 30))
        command->bias.quant.scheme = LW_QUANT_PER_AXIS;
}

void layer_place(const layer *model, layer_placing placing, uint64_t seed, placed_layer *placed,
                 line *notes) {
    static const char *const letters[][2] = {
        {NULL, NULL}, {"NWC", "NHC"}, {"NHWC", "NDWC"}, {"NDHWC", "NDHWC"}};
    const uint32_t spatial_rank = model->shape.spatial_rank;
    *placed = (placed_layer){.memory.random = {seed}};
    rng *random = &placed->memory.random;
    placed->memory.uses_regions = placing.in_regions;
    const placer how = {&placed->memory, notes, placing.any_layout ? 45 : 0,
                        letters[spatial_rank][rng_chance(random, 20)]};

    lw_conv_command *command = &placed->command;
    *command = bare_command(&model->shape, model->input.dtype, model->weights.dtype);
    line_add(notes, "; layouts");
    command->input = place(&how, &model->input, NULL);
    command->weights = place(&how, &model->weights, NULL);
    command->bias = place(&how, &model->bias, NULL);
    command->multipliers = place(&how, &model->multipliers, NULL);
    command->output = place(&how, &model->output, &placed->output);
    command->requant = model->requant;
    command->activation = model->activation;
    command->min = model->min;
    command->max = model->max;
    spoil_unread_fields(command, random);
    if (spatial_rank)
        respell_windows(command, spatial_rank, random);
    if (placed->memory.uses_regions)
        line_add(notes, " in regions");

    /* A block may end anywhere after its outputs, if the rest is zero. */
    placed->command_bytes = spatial_rank ? sizeof(lw_conv_command) : sizeof(lw_gemm_command);
    const size_t least = rng_chance(random, 30) ? offsetof(lw_gemm_command, requant) : placed->command_bytes;
    while (placed->command_bytes > least && ((const uint8_t *)command)[placed->command_bytes - 1] == 0)
        placed->command_bytes--;
}

void placed_free(placed_layer *placed) {
    guard_release(&placed->memory.pool);
}

void placed_enter(const placed_layer *placed, lw_context *context) {
    context->regions = placed->memory.regions;
    context->region_count = placed->memory.region_count;
}

const uint8_t *placed_pack(placed_layer *placed, lw_context context, const void *block, size_t block_bytes,
                           lw_tensor *weights, lw_error *error) {
    site *memory = &placed->memory;
    lw_info info;
    placed_enter(placed, &context);
    if (lw_query(&context, block, block_bytes, &info, error) != LW_OK)
        return NULL;
    const size_t bytes = (size_t)info.packed_bytes;
    uint8_t *packed = site_alloc(memory, bytes);
    memset(packed, (uint8_t)rng_next(&memory->random), bytes);
    if (lw_pack_weights(&context, block, block_bytes, packed, bytes, error) != LW_OK)
        return NULL;
    guard_freeze(&memory->pool, packed);
    lw_set_packed(weights, packed, bytes);
    weights->storage.addr = site_address(memory, packed, bytes, false);
    return packed;
}

const char *placed_run(placed_layer *placed, lw_context context, const void *block, size_t block_bytes) {
    static lw_error error;
    lw_info info;
    placed_enter(placed, &context);
    if (lw_query(&context, block, block_bytes, &info, &error) != LW_OK)
        return error.message;
    context.scratch_bytes = (size_t)info.scratch_bytes;
    context.scratch = site_alloc(&placed->memory, context.scratch_bytes);
    if (lw_execute(&context, block, block_bytes, &error) != LW_OK)
        return error.message;
    if (memcmp(placed->output.storage, placed->output.expected, placed->output.bytes) == 0)
        return NULL;
    snprintf(error.message, sizeof error.message, "the output of %s differs", info.kernel);
    return error.message;
}
