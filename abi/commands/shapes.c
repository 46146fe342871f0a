#include "abi/commands/shapes.h"

#include "abi/base/checked.h"
#include "abi/commands/spatial.h"

#include <lanewise/lanewise.h>

/* The tensors that follow a block's header. */
static const lw_tensor *tensors_of(const void *block) {
    return (const lw_tensor *)((const lw_header *)block + 1);
}

static void copy_sizes(const lw_tensor *input, const lw_tensor *output, int64_t *sizes) {
    if (input->logical.rank == output->logical.rank)
        memcpy(sizes, input->logical.sizes, output->logical.rank * sizeof *sizes);
}

void lw_shape_like_input(const void *block, const lw_tensor *output, int64_t *sizes) {
    copy_sizes(tensors_of(block), output, sizes);
}

void lw_shape_like_partner(const void *block, const lw_tensor *output, int64_t *sizes) {
    const lw_detessdequant_command *command = block;
    copy_sizes(&command->inputs.tensors[output - command->outputs.tensors], output, sizes);
}

void lw_shape_broadcast(const void *block, const lw_tensor *output, int64_t *sizes) {
    for (uint32_t back = 1; back <= output->logical.rank; back++) {
        int64_t *size = &sizes[output->logical.rank - back];
        *size = 1;
        for (unsigned i = 0; i < 2; i++) {
            const lw_strided_view *input = &tensors_of(block)[i].logical;
            if (back <= input->rank && input->sizes[input->rank - back] != 1)
                *size = input->sizes[input->rank - back];
        }
    }
}

void lw_shape_of_reduce(const void *block, const lw_tensor *output, int64_t *sizes) {
    const lw_reduce_command *command = block;
    const lw_strided_view *input = &command->input.logical;
    for (uint32_t axis = 0, own = 0; axis < input->rank && own < output->logical.rank; axis++) {
        if (!(command->axes >> axis & 1))
            sizes[own++] = input->sizes[axis];
        else if (output->logical.rank == input->rank)
            sizes[own++] = 1;
    }
}

void lw_shape_of_gemm(const void *block, const lw_tensor *output, int64_t *sizes) {
    const lw_strided_view *weights = &((const lw_gemm_command *)block)->weights.logical;
    lw_shape_like_input(block, output, sizes);
    if (output->logical.rank && weights->rank)
        sizes[output->logical.rank - 1] = weights->sizes[weights->rank - 1];
}

void lw_shape_of_block_gemm(const void *block, const lw_tensor *output, int64_t *sizes) {
    const lw_strided_view *weights = &((const lw_block_gemm_command *)block)->weights.logical;
    lw_shape_like_input(block, output, sizes);
    if (output->logical.rank && weights->rank)
        sizes[output->logical.rank - 1] = weights->sizes[0];
}

void lw_shape_of_block_lookup(const void *block, const lw_tensor *output, int64_t *sizes) {
    const lw_strided_view *indices = &((const lw_block_lookup_command *)block)->indices.logical;
    if (output->logical.rank == indices->rank + 1)
        memcpy(sizes, indices->sizes, indices->rank * sizeof *sizes);
}

void lw_shape_of_recurrent(const void *block, const lw_tensor *output, int64_t *sizes) {
    const lw_lstm_command *lstm = block;
    const lw_svdf_command *svdf = block;
    const bool is_lstm = ((const lw_header *)block)->op_type == LW_OP_LSTM;
    if (is_lstm && output == &lstm->output && lstm->recurrent_weights.logical.rank == 2) {
        lw_shape_like_input(block, output, sizes);
        if (output->logical.rank == 3)
            sizes[2] = lstm->recurrent_weights.logical.sizes[1];
    } else if (!is_lstm && output == &svdf->output && output->logical.rank == 2 &&
               svdf->features.logical.rank) {
        sizes[0] = svdf->features.logical.sizes[0];
        if (svdf->bias.logical.rank)
            sizes[1] = svdf->bias.logical.sizes[0];
    }
}

void lw_shape_of_gather(const void *block, const lw_tensor *output, int64_t *sizes) {
    const lw_gather_command *command = block;
    const lw_strided_view *input = &command->input.logical, *indices = &command->indices.logical;
    const int64_t axis = command->axis, depth = lw_max(command->coordinates, 1);
    const int64_t picks = (int64_t)indices->rank - command->batch_axes - (command->coordinates != 0);
    if (picks < 0 || axis + depth > input->rank || output->logical.rank != input->rank - depth + picks)
        return;
    for (int64_t i = 0; i < output->logical.rank; i++)
        sizes[i] = i < axis           ? input->sizes[i]
                   : i < axis + picks ? indices->sizes[i - axis + command->batch_axes]
                                      : input->sizes[i - picks + depth];
}

/* A tensor's axes and their sizes, in the order first, spatial..., channel. */
typedef struct ordered {
    uint8_t axes[LW_MAX_RANK];
    int64_t sizes[LW_MAX_RANK];
} ordered;

/* Fails unless the tensor has `rank` axes, of which 1 to 3 are spatial. */
static bool order(const lw_tensor *tensor, uint32_t rank, ordered *result) {
    const lw_report silent = {0};
    lw_view view = {.rank = rank};
    if (tensor->logical.rank != rank || rank < 3 || rank > 2 + LW_MAX_SPATIAL)
        return false;
    for (unsigned axis = 0; axis < rank; axis++)
        view.tags[axis] = (uint8_t)lw_min(tensor->logical.axis_semantics[axis], LW_AXIS_W);
    if (lw_order_axes(&view, result->axes, &silent) != LW_OK)
        return false;
    for (unsigned i = 0; i < rank; i++)
        result->sizes[i] = tensor->logical.sizes[result->axes[i]];
    return true;
}

/* CONV and POOL both have these four arrays in a row. */
typedef struct sliding {
    uint32_t stride[LW_MAX_SPATIAL], dilation[LW_MAX_SPATIAL];
    uint32_t pad_before[LW_MAX_SPATIAL], pad_after[LW_MAX_SPATIAL];
} sliding;

/* The windows of a convolution or a pool. */
typedef struct windows {
    int64_t batch, channels; /* Of the output. */
    lw_window_rule axes[LW_MAX_SPATIAL];
} windows;

static bool read_windows(const void *block, uint32_t rank, windows *found) {
    const lw_conv_command *conv = block;
    const lw_pool_command *pool = block;
    const bool is_pool = ((const lw_header *)block)->op_type == LW_OP_POOL;
    const sliding *given = (const sliding *)(is_pool ? pool->stride : conv->stride);
    ordered input, weights;
    if (!order(tensors_of(block), rank, &input) || (!is_pool && !order(&conv->weights, rank, &weights)))
        return false;
    found->batch = input.sizes[0];
    found->channels = is_pool ? input.sizes[rank - 1] : weights.sizes[0];
    for (unsigned i = 0; i + 2 < rank; i++) {
        const int64_t size = input.sizes[i + 1];
        const int64_t kernel = !is_pool ? weights.sizes[i + 1] : pool->window[i] ? pool->window[i] : size;
        found->axes[i] = (lw_window_rule){size,
                                          lw_max(kernel, 1),
                                          lw_max(given->stride[i], 1),
                                          lw_max(given->dilation[i], 1),
                                          given->pad_before[i],
                                          given->pad_after[i]};
    }
    return true;
}

void lw_shape_of_windows(const void *block, const lw_tensor *output, int64_t *sizes) {
    const bool transposed = ((const lw_header *)block)->op_type == LW_OP_TRANSPOSED_CONV;
    const lw_transposed_conv_command *command = block;
    const uint32_t rank = output->logical.rank;
    windows found;
    ordered result;
    if (!order(output, rank, &result) || !read_windows(block, rank, &found))
        return;
    sizes[result.axes[0]] = found.batch;
    sizes[result.axes[rank - 1]] = found.channels;
    for (unsigned i = 0; i + 2 < rank; i++) {
        const int64_t size = transposed ? lw_transposed_size(&found.axes[i], command->output_padding[i])
                                        : lw_output_size(&found.axes[i]);
        sizes[result.axes[i + 1]] = lw_max(size, 0);
    }
}

/* A picture may be resized to anything, so only the number of pictures follows. */
void lw_shape_same_batch(const void *block, const lw_tensor *output, int64_t *sizes) {
    ordered input, result;
    if (order(tensors_of(block), 4, &input) && order(output, 4, &result))
        sizes[result.axes[0]] = input.sizes[0];
}

void lw_shape_of_attention(const void *block, const lw_tensor *output, int64_t *sizes) {
    const lw_attention_command *command = block;
    const bool is_cache = output != &command->output;
    const lw_strided_view *rows = is_cache ? &command->key.logical : &command->query.logical;
    const lw_strided_view *columns = output == &command->key_cache ? rows : &command->value.logical;
    if (output->logical.rank != 4 || rows->rank != 4 || columns->rank != 4)
        return;
    memcpy(sizes, rows->sizes, (is_cache ? 2 : 3) * sizeof *sizes);
    sizes[3] = columns->sizes[3];
}

size_t lw_padding_end(uint32_t op_type) {
    return op_type == LW_OP_CONV   ? offsetof(lw_conv_command, stride) + sizeof(sliding)
           : op_type == LW_OP_POOL ? offsetof(lw_pool_command, stride) + sizeof(sliding)
                                   : 0;
}

void lw_pad_same(void *block) {
    const uint32_t rank = tensors_of(block)->logical.rank;
    sliding *given = (sliding *)((uint8_t *)block + lw_padding_end(((const lw_header *)block)->op_type)) - 1;
    windows found;
    if (!read_windows(block, rank, &found))
        return;
    for (unsigned i = 0; i + 2 < rank; i++) {
        const lw_window_rule *axis = &found.axes[i];
        const int64_t reach = lw_product(axis->kernel - 1, axis->dilation);
        const int64_t total = lw_max(reach - (axis->in + axis->stride - 1) % axis->stride, 0);
        given->pad_before[i] = (uint32_t)lw_min(total / 2, UINT32_MAX);
        given->pad_after[i] = (uint32_t)lw_min(total - total / 2, UINT32_MAX);
    }
}
