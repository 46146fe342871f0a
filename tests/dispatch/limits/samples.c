#include "tests/dispatch/limits/samples.h"

#include "tests/support/random.h"

#include <string.h>

#define DENSE(dtype, ...)                                                                                    \
    lw_dense(dtype, NULL, sizeof((int64_t[]){__VA_ARGS__}) / sizeof(int64_t), (int64_t[]){__VA_ARGS__})
#define BYTES(scale, ...) scaled(DENSE(LW_INT8, __VA_ARGS__), scale)
#define TAKE(made, member, command) ((made)->member = (command), (made)->bytes = sizeof(made)->member)

static lw_tensor scaled(lw_tensor tensor, float scale) {
    lw_set_scale(&tensor, scale, 0);
    return tensor;
}

static void list(sample *made, const lw_tensor *tensor, bool has_items) {
    made->offsets[made->count++] = (size_t)((const uint8_t *)tensor - (const uint8_t *)&made->header);
    made->with_items += has_items;
}

static void list_pair(sample *made, const lw_tensor *input, const lw_tensor *output) {
    list(made, output, true);
    list(made, input, true);
}

static void make_convert(sample *made, int64_t items) {
    const lw_tensor from = BYTES(1, items, 20, 40), to = scaled(DENSE(LW_UINT8, items, 20, 40), 0.75F);
    TAKE(made, convert, lw_make_convert(&from, &to));
    list_pair(made, &made->convert.input, &made->convert.output);
}

static void make_list(sample *made, int64_t items) {
    lw_detessdequant_command *command = &made->list;
    made->bytes = sizeof *command;
    command->header = (lw_header){LW_ABI_VERSION, LW_OP_DETESSDEQUANT, 0, 1, 1, {0}};
    command->inputs.count = command->outputs.count = 1;
    command->inputs.tensors[0] = BYTES(0.5F, items, 5, 40);
    command->outputs.tensors[0] = DENSE(LW_FP32, items, 5, 40);
    list_pair(made, command->inputs.tensors, command->outputs.tensors);
}

static void make_preproc(sample *made, int64_t items) {
    const lw_tensor frame = DENSE(LW_UINT8, items, 9, 50, 3), to = DENSE(LW_FP32, items, 16, 64, 3);
    TAKE(made, preproc, lw_make_preproc(&frame, &to));
    list_pair(made, &made->preproc.input, &made->preproc.output);
}

static void list_layer(sample *made, int64_t terms) {
    made->terms = terms;
    list_pair(made, &made->gemm.gemm.input, &made->gemm.gemm.output);
    if (made->header.op_type == LW_OP_CONV && made->conv.fusion.residual.dtype)
        list(made, &made->conv.fusion.residual, true);
    list(made, &made->gemm.gemm.weights, false);
    list(made, &made->gemm.gemm.bias, false);
}

static void make_gemm(sample *made, int64_t items) {
    const lw_tensor a = BYTES(1, items, 32), b = BYTES(1, 32, 32), y = BYTES(400, items, 32);
    const lw_tensor bias = DENSE(LW_INT32, 32);
    TAKE(made, gemm.gemm, lw_make_gemm(&a, &b, &bias, &y));
    list_layer(made, 32);
}

static void make_layer(sample *made, int64_t items, int64_t channels, uint32_t kernel, uint32_t groups) {
    const lw_tensor x = BYTES(1, items, 8, 12, channels), y = BYTES(500, items, 8, 12, 32);
    const lw_tensor weights = BYTES(1, 32, kernel, kernel, channels / groups), bias = DENSE(LW_INT32, 32);
    lw_conv_command command = lw_make_conv(&x, &weights, &bias, &y);
    command.groups = groups;
    command.pad_before[0] = command.pad_before[1] = command.pad_after[0] = command.pad_after[1] = kernel / 2;
    TAKE(made, conv.conv, command);
    made->bytes = sizeof made->conv;
    list_layer(made, channels / groups * kernel * kernel);
}

static void make_conv(sample *made, int64_t items) {
    make_layer(made, items, 3, 3, 1);
}

static void make_wide_conv(sample *made, int64_t items) {
    make_layer(made, items, 32, 3, 1);
}

static void make_depthwise(sample *made, int64_t items) {
    make_layer(made, items, 32, 3, 32);
}

static void make_grouped(sample *made, int64_t items) {
    make_layer(made, items, 32, 5, 16);
}

static void make_fused(sample *made, int64_t items) {
    made->conv.fusion.residual = BYTES(300, items, 8, 12, 32);
    make_layer(made, items, 16, 1, 1);
}

static void make_transposed(sample *made, int64_t items) {
    const lw_tensor x = BYTES(1, items, 4, 16, 8), y = BYTES(200, items, 8, 32, 32);
    const lw_tensor weights = BYTES(1, 32, 2, 2, 8), bias = DENSE(LW_INT32, 32);
    TAKE(made, transposed, lw_make_transposed_conv(&x, &weights, &bias, &y));
    made->transposed.conv.stride[0] = made->transposed.conv.stride[1] = 2;
    list_layer(made, 32);
}

static void make_block_gemm(sample *made, int64_t items) {
    const lw_tensor x = DENSE(LW_FP32, items, 32), weights = DENSE(LW_UINT8, 40, 16),
                    y = DENSE(LW_FP32, items, 40);
    TAKE(made, block_gemm, lw_make_block_gemm(LW_BLOCKS_NBITS4, &x, &weights, NULL, &y));
    lw_block_gemm_command *command = &made->block_gemm;
    command->scales = DENSE(LW_FP32, 40, 1);
    command->block_length = 32;
    made->terms = 32;
    list_pair(made, &command->input, &command->output);
    list(made, &command->weights, false);
    list(made, &command->scales, false);
}

static void make_block_lookup(sample *made, int64_t items) {
    const lw_tensor indices = DENSE(LW_INT32, items, 4), weights = DENSE(LW_UINT8, 40, 64),
                    y = DENSE(LW_FP32, items, 4, 128);
    TAKE(made, block_lookup, lw_make_block_lookup(LW_BLOCKS_NBITS4, &indices, &weights, &y));
    lw_block_lookup_command *command = &made->block_lookup;
    command->scales = DENSE(LW_FP32, 40, 1);
    command->block_length = 128;
    list_pair(made, &command->indices, &command->output);
    list(made, &command->weights, false);
    list(made, &command->scales, false);
}

static void make_binary(sample *made, int64_t items) {
    const lw_tensor a = BYTES(1, items, 5, 40), y = BYTES(1.5F, items, 5, 40);
    TAKE(made, binary, lw_make_binary(LW_BINARY_ADD, &a, &a, &y));
    list_pair(made, &made->binary.a, &made->binary.output);
    list(made, &made->binary.b, true);
}

static void make_pool(sample *made, int64_t items) {
    const lw_tensor x = BYTES(1, items, 5, 17, 64), y = BYTES(1, items, 4, 16, 64);
    TAKE(made, pool, lw_make_pool(LW_POOL_MAX, &x, &y));
    made->pool.window[0] = made->pool.window[1] = 2;
    made->terms = 4;
    list_pair(made, &made->pool.input, &made->pool.output);
}

static void make_activation(sample *made, int64_t items) {
    const lw_tensor x = BYTES(1, items, 5, 40), table = DENSE(LW_INT8, LW_TABLE_BYTES);
    TAKE(made, activation, lw_make_activation(LW_FUNCTION_TABLE, &x, &table, &x));
    list_pair(made, &made->activation.input, &made->activation.output);
    list(made, &made->activation.table, false);
}

static void make_softmax(sample *made, int64_t items) {
    lw_tensor x = BYTES(0.1F, items, 3, 500), y = x;
    lw_set_scale(&y, 1.0F / 256, -128);
    TAKE(made, softmax, lw_make_softmax(&x, &y));
    list_pair(made, &made->softmax.input, &made->softmax.output);
}

static void make_reduce(sample *made, int64_t items) {
    const lw_tensor x = BYTES(0.1F, items, 3, 500), y = BYTES(0.1F, items, 500);
    TAKE(made, reduce, lw_make_reduce(LW_REDUCE_MEAN, &x, 2, &y));
    made->terms = 3;
    list_pair(made, &made->reduce.input, &made->reduce.output);
}

static void make_norm(sample *made, int64_t items) {
    const lw_tensor x = DENSE(LW_FP32, items, 3, 500), gain = DENSE(LW_FP32, 500);
    TAKE(made, norm, lw_make_norm(LW_NORM_LAYER, &x, &gain, 1e-5F, &x));
    list_pair(made, &made->norm.input, &made->norm.output);
    list(made, &made->norm.gain, false);
}

static void make_rotary(sample *made, int64_t items) {
    const lw_tensor x = DENSE(LW_FP32, items, 4, 6, 64), table = DENSE(LW_FP32, 6, 32);
    TAKE(made, rotary, lw_make_rotary(LW_ROTARY_HALVES, &x, &table, &table, &x));
    list_pair(made, &made->rotary.input, &made->rotary.output);
    list(made, &made->rotary.cos, false);
    list(made, &made->rotary.sin, false);
}

static void make_gated(sample *made, int64_t items) {
    const lw_tensor x = DENSE(LW_FP32, items, 5, 40);
    TAKE(made, gated, lw_make_gated(LW_FUNCTION_SILU, &x, &x, &x));
    list_pair(made, &made->gated.gate, &made->gated.output);
    list(made, &made->gated.up, true);
}

static void make_gather(sample *made, int64_t items) {
    const lw_tensor indices = DENSE(LW_INT32, items, 4), table = DENSE(LW_INT8, 40, 512),
                    y = DENSE(LW_INT8, items, 4, 512);
    TAKE(made, gather, lw_make_gather(&table, 0, &indices, &y));
    list_pair(made, &made->gather.indices, &made->gather.output);
    list(made, &made->gather.input, false);
}

static void make_resize(sample *made, int64_t items) {
    const lw_tensor x = DENSE(LW_INT8, items, 3, 5, 32), y = DENSE(LW_INT8, items, 5, 9, 32);
    TAKE(made, resize, lw_make_resize(LW_RESIZE_BILINEAR, &x, &y));
    made->terms = 4;
    list_pair(made, &made->resize.input, &made->resize.output);
}

static void make_attention(sample *made, int64_t items) {
    const lw_tensor queries = DENSE(LW_FP32, items, 4, 18, 8), keys = DENSE(LW_FP32, items, 2, 20, 8);
    TAKE(made, attention, lw_make_attention(&queries, &keys, &keys, &queries));
    made->terms = 40;
    list_pair(made, &made->attention.query, &made->attention.output);
    list(made, &made->attention.key, true);
    list(made, &made->attention.value, true);
}

/* Its values reach -4 and 4 in every item, so the scale does not depend on their number. */
static void make_dynamic_quantize(sample *made, int64_t items) {
    static float scale;
    lw_tensor x = DENSE(LW_FP32, items, 5, 400), y = DENSE(LW_INT8, items, 5, 400);
    lw_set_dynamic_scale(&y, &scale, NULL);
    TAKE(made, dynamic, lw_make_dynamic_quantize(&x, &y));
    list_pair(made, &made->dynamic.input, &made->dynamic.output);
}

bool make_sample(size_t index, int64_t items, sample *made) {
#define ROW(name) {#name, make_##name}
    static const struct {
        const char *name;
        void (*make)(sample *, int64_t);
    } rows[] = {
        ROW(convert),
        ROW(list),
        ROW(preproc),
        ROW(gemm),
        ROW(conv),
        ROW(wide_conv),
        ROW(depthwise),
        ROW(grouped),
        ROW(fused),
        ROW(transposed),
        ROW(block_gemm),
        ROW(block_lookup),
        ROW(binary),
        ROW(pool),
        ROW(activation),
        ROW(softmax),
        ROW(reduce),
        ROW(attention),
        ROW(norm),
        ROW(rotary),
        ROW(gated),
        ROW(gather),
        ROW(resize),
        ROW(dynamic_quantize)
    };
    if (index >= sizeof rows / sizeof *rows)
        return false;
    memset(made, 0, sizeof *made);
    made->name = rows[index].name;
    made->terms = 1;
    rows[index].make(made, items);
    return true;
}

lw_tensor *tensor_of(sample *made, size_t index) {
    return (lw_tensor *)((uint8_t *)&made->header + made->offsets[index]);
}

uint8_t *data_of(const lw_tensor *tensor) {
    return (uint8_t *)(uintptr_t)tensor->storage.addr; // NOLINT(performance-no-int-to-ptr)
}

void fill_values(uint8_t *data, size_t bytes, uint32_t dtype, uint64_t seed) {
    rng random = {seed};
    rng_fill(&random, data, bytes);
    for (size_t i = 0; lw_dtype_bytes(dtype) == 4 && i < bytes; i += 4) {
        const int32_t whole = (int32_t)rng_between(&random, -32, 32);
        const float real = (float)whole / 8;
        memcpy(data + i, dtype == LW_FP32 ? (const void *)&real : &whole, 4);
    }
}

void fill_sample(sample *made, guard_pool *pool, uint64_t seed) {
    for (size_t i = 0; i < made->count; i++) {
        lw_tensor *tensor = tensor_of(made, i);
        const size_t bytes = (size_t)tensor->storage.nbytes;
        tensor->storage.addr = (uintptr_t)guard_alloc(pool, bytes, GUARD_END);
        fill_values(data_of(tensor), bytes, tensor->dtype, i + (i < made->with_items ? seed : 0));
    }
}
