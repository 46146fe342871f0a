/* Writes the samples that are missing, and never one that exists. The results are the scalar tier's. */
#include "sample.h"

#include "tests/support/random.h"
#include "tests/support/tiers.h"
#include "tools/output/output.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* The sample that is being made. */
static sample_header header;
static uint8_t inputs[1 << 15], outputs[1 << 15];
static rng numbers;

#define SIZES(...) sizeof((int64_t[]){__VA_ARGS__}) / sizeof(int64_t), ((int64_t[]){__VA_ARGS__})
#define DENSE(dtype, ...) lw_dense(dtype, NULL, SIZES(__VA_ARGS__))
#define IN(dtype, ...) input(DENSE(dtype, __VA_ARGS__))
#define OUT(dtype, ...) output(DENSE(dtype, __VA_ARGS__))
#define RECORD(name, command) record(name, &(command), sizeof(command))

/* Bytes are bell-shaped, as trained weights are. */
static lw_tensor input(lw_tensor tensor) {
    uint8_t *data = inputs + header.input_bytes;
    for (size_t i = 0; i < tensor.storage.nbytes; i++) {
        const int64_t first = rng_between(&numbers, -40, 40), second = rng_between(&numbers, -40, 40);
        data[i] = (uint8_t)(first + second + (tensor.dtype == LW_UINT8 ? 128 : 0));
    }
    for (size_t i = 0; lw_dtype_bytes(tensor.dtype) == 4 && i < tensor.storage.nbytes; i += 4) {
        const int32_t whole = (int32_t)rng_between(&numbers, -2000, 2000);
        const float real = (float)whole / 256;
        memcpy(data + i, tensor.dtype == LW_FP32 ? (const void *)&real : &whole, 4);
    }
    tensor.storage.addr = INPUTS_ADDRESS + header.input_bytes;
    header.input_bytes += (uint32_t)tensor.storage.nbytes;
    return tensor;
}

static lw_tensor output(lw_tensor tensor) {
    tensor.storage.addr = OUTPUTS_ADDRESS + header.output_bytes;
    header.output_bytes += (uint32_t)tensor.storage.nbytes;
    return tensor;
}

static lw_tensor given(lw_tensor tensor, const void *values) {
    tensor = input(tensor);
    memcpy(inputs + (tensor.storage.addr - INPUTS_ADDRESS), values, (size_t)tensor.storage.nbytes);
    return tensor;
}

static lw_tensor scaled(lw_tensor tensor, float scale, int32_t zero_point) {
    lw_set_scale(&tensor, scale, zero_point);
    return tensor;
}

static lw_tensor per_axis(lw_tensor tensor, uint32_t axis) {
    float scales[64];
    for (int i = 0; i < 64; i++)
        scales[i] = 0.01F + 0.0003F * (float)i;
    lw_set_axis_scales(&tensor, axis, NULL, NULL);
    tensor.quant.scale_addr = given(DENSE(LW_FP32, tensor.logical.sizes[axis]), scales).storage.addr;
    return tensor;
}

static lw_tensor tiled(uint32_t dtype) {
    lw_tensor tensor = DENSE(dtype, 5, 3, 7);
    if (lw_lay_out(&tensor, "SIMA", (int64_t[]){2, 2, 4}, &tensor, NULL) != LW_OK)
        abort();
    return tensor;
}

void cannot_write(const char *path, const char *cause) {
    fprintf(stderr, "cannot write %s: %s\n", path, cause);
    exit(1);
}

/* The bytes to fill, or NULL if the file exists. */
static uint8_t *create(const char *path, size_t bytes) {
    if (access(path, F_OK) == 0)
        return NULL;
    puts(path);
    return open_output(path, bytes);
}

static void record(const char *name, const void *block, size_t bytes) {
    const sample made = {
        .regions = {
            {.address = INPUTS_ADDRESS, .bytes = header.input_bytes, .local = inputs},
            {.address = OUTPUTS_ADDRESS, .bytes = header.output_bytes, .local = outputs, .writable = 1}}};
    const lw_context context = with_regions(tier_context(0), &made);
    lw_error error;
    memset(outputs, GUARD_FILL, sizeof outputs);
    uint8_t *file = NULL;
    if (lw_execute(&context, block, bytes, &error) == LW_OK)
        file = create(sample_path("commands/%s.bin", name),
                      sizeof header + bytes + header.input_bytes + header.output_bytes);
    else
        fprintf(stderr, "%s is left out: %s\n", name, error.message);
    header.block_bytes = (uint32_t)bytes;
    if (file) {
        file = mempcpy(file, &header, sizeof header);
        file = mempcpy(file, block, bytes);
        file = mempcpy(file, inputs, header.input_bytes);
        memcpy(file, outputs, header.output_bytes);
        commit_outputs();
    }
    header = (sample_header){0};
}

/* On one tier, or with NULL on all that this CPU has. */
static void record_weights(const char *name, const char *tier) {
    guard_pool pool = {0};
    const sample layer = read_sample(&pool, sample_path("commands/%s.bin", name));
    FOR_EACH_TIER (context) {
        size_t bytes;
        const uint8_t *packed = pack_sample(&pool, &layer, context, &bytes);
        const bool wanted = !tier || strcmp(tier, context.isa) == 0;
        uint8_t *file = wanted ? create(sample_path("weights/%s.%s.bin", name, context.isa), bytes) : NULL;
        if (file) {
            memcpy(file, packed, bytes);
            commit_outputs();
        }
    }
    guard_release(&pool);
}

/* TESS and DETESS end where the draft's blocks do. */
static void record_conversion(const char *name, uint16_t op_type, lw_tensor from, lw_tensor to) {
    lw_convert_command command = lw_make_convert(&from, &to);
    command.header.op_type = op_type;
    command.round_mode = op_type == LW_OP_QUANTIZE ? LW_ROUND_HALF_AWAY : LW_ROUND_DEFAULT;
    record(name, &command,
           op_type <= LW_OP_DETESS ? offsetof(lw_convert_command, round_mode) : sizeof command);
}

static void record_conversions(void) {
    record_conversion("tess", LW_OP_TESS, IN(LW_INT16, 5, 3, 7), output(tiled(LW_INT16)));
    record_conversion("detess", LW_OP_DETESS, input(tiled(LW_INT16)), OUT(LW_INT16, 5, 3, 7));
    record_conversion("quantize", LW_OP_QUANTIZE, IN(LW_FP32, 67), scaled(OUT(LW_INT8, 67), 0x1p-4F, -3));
    record_conversion("dequantize", LW_OP_DEQUANTIZE, per_axis(IN(LW_INT8, 3, 19), 1), OUT(LW_FP32, 3, 19));
    record_conversion("quanttess", LW_OP_QUANTTESS, IN(LW_FP32, 5, 3, 7),
                      scaled(output(tiled(LW_UINT8)), 0.07F, 120));
    record_conversion("cast", LW_OP_CAST, IN(LW_FP32, 67), OUT(LW_BF16, 67));
    record_conversion("convert", LW_OP_CONVERT, scaled(IN(LW_UINT8, 9, 17), 0.3F, 100),
                      output(lw_strided(LW_FP16, NULL, SIZES(9, 17), (int64_t[]){2, 20})));
    static lw_detessdequant_command list = {.header = {LW_ABI_VERSION, LW_OP_DETESSDEQUANT, 0, 2, 2, {0}},
                                            .inputs.count = 2,
                                            .outputs.count = 2,
                                            .params[1].fp16_output = 1};
    for (int i = 0; i < 2; i++) {
        list.inputs.tensors[i] = scaled(input(tiled(LW_INT8)), 0.11F, i);
        list.outputs.tensors[i] = OUT(i ? LW_FP16 : LW_FP32, 5, 3, 7);
    }
    RECORD("detessdequant", list);
}

/* Spreads sums of k terms over the bytes. */
static float scale_for(int64_t k) {
    return 0.04F * sqrtf((float)k);
}

static lw_gemm_command gemm(int64_t m, int64_t k, int64_t n) {
    const lw_tensor x = scaled(IN(LW_UINT8, m, k), 0.1F, 131), w = per_axis(IN(LW_INT8, k, n), 1);
    const lw_tensor bias = IN(LW_INT32, n), y = scaled(OUT(LW_INT8, m, n), scale_for(k), -5);
    return lw_make_gemm(&x, &w, &bias, &y);
}

/* 3 x 3, padded by 1. */
static lw_conv_command conv(int64_t in, int64_t out, int64_t channels, int64_t filters, uint32_t groups) {
    const lw_tensor x = scaled(IN(LW_INT8, 1, in, in, channels), 0.1F, 7);
    const lw_tensor w = per_axis(IN(LW_INT8, filters, 3, 3, channels / groups), 0),
                    bias = IN(LW_INT32, filters);
    const lw_tensor y = scaled(OUT(LW_UINT8, 1, out, out, filters), scale_for(9 * channels / groups), 125);
    lw_conv_command command = lw_make_conv(&x, &w, &bias, &y);
    command.groups = groups;
    for (int axis = 0; axis < 2; axis++) {
        command.stride[axis] = in == out ? 1 : 2;
        command.pad_before[axis] = command.pad_after[axis] = 1;
    }
    return command;
}

static void record_products(void) {
    lw_fused_gemm_command block = {.gemm = gemm(7, 21, 19)};
    RECORD("gemm", block.gemm);
    record_weights("gemm", NULL);
    block.gemm = gemm(44, 96, 32);
    RECORD("gemm_clipped", block.gemm);
    record_weights("gemm_clipped", "avx2");
    block.gemm = gemm(44, 100, 32);
    RECORD("gemm_corrected", block.gemm);
    record_weights("gemm_corrected", "avx2");
    for (uint32_t requant = LW_REQUANT_DOUBLE_ROUND; requant <= LW_REQUANT_SINGLE_ROUND; requant++) {
        block.gemm = gemm(5, 9, 17);
        block.gemm.requant = requant;
        block.gemm.multipliers = given(DENSE(LW_INT32, 1, 2), (int32_t[]){1518500250, -5});
        RECORD(requant == LW_REQUANT_DOUBLE_ROUND ? "gemm_double_round" : "gemm_single_round", block.gemm);
    }
    block.gemm = gemm(5, 9, 17);
    block.fusion.table = IN(LW_INT8, LW_TABLE_BYTES);
    RECORD("gemm_fused", block);
    const lw_tensor x = IN(LW_INT8, 2, 3, 9), w = scaled(IN(LW_UINT8, 2, 9, 5), 0.5F, 120);
    const lw_tensor y = OUT(LW_FP32, 2, 3, 5);
    block.gemm = lw_make_gemm(&x, &w, NULL, &y);
    RECORD("gemm_batched", block.gemm);
    record_weights("gemm_batched", "avx2");
}

static void record_convolutions(void) {
    lw_fused_conv_command block = {.conv = conv(5, 5, 19, 19, 19)};
    RECORD("conv_depthwise", block.conv);
    record_weights("conv_depthwise", NULL);
    block.conv = conv(5, 3, 26, 10, 2);
    block.conv.activation = LW_ACTIVATION_CLAMP;
    block.conv.min = 100;
    block.conv.max = 200;
    RECORD("conv_grouped", block.conv);
    record_weights("conv_grouped", "avx2");
    block.conv = conv(12, 12, 16, 16, 1);
    RECORD("conv_winograd4", block.conv);
    record_weights("conv_winograd4", "avx2");
    block.conv = conv(6, 6, 64, 16, 1);
    RECORD("conv_winograd2", block.conv);
    record_weights("conv_winograd2", "avx2");
    block.conv = conv(4, 4, 3, 9, 1);
    block.fusion = (lw_fusion){.residual = scaled(IN(LW_INT8, 1, 4, 4, 9), 0.13F, 2),
                               .result_scale = 0.15F,
                               .result_zero_point = 128};
    RECORD("conv_fused", block);
    lw_transposed_conv_command transposed = {.conv = conv(3, 6, 5, 7, 1), .output_padding = {1, 1}};
    transposed.conv.header.op_type = LW_OP_TRANSPOSED_CONV;
    RECORD("transposed_conv", transposed);
    record_weights("transposed_conv", "avx2");
}

static void record_block_product(const char *name, lw_block_gemm_command command, int64_t k) {
    command.input = IN(LW_FP32, 3, k);
    command.output = OUT(LW_FP32, 3, 17);
    RECORD(name, command);
    record_weights(name, "scalar"); /* Every tier packs these alike. */
}

/* Random bytes, with finite FP16 numbers at the start of each block, or for Q6_K at its end. */
static lw_tensor gguf_rows(int64_t blocks, int64_t block_bytes) {
    const lw_tensor rows = IN(LW_UINT8, 17, blocks * block_bytes);
    uint8_t *data = inputs + (rows.storage.addr - INPUTS_ADDRESS);
    rng_fill(&numbers, data, (size_t)rows.storage.nbytes);
    for (uint8_t *block = data; block < data + rows.storage.nbytes; block += block_bytes) {
        block[1] &= 0x9f;
        block[3] &= 0x9f;
        block[block_bytes - 1] &= 0x9f;
    }
    return rows;
}

/* One for each layout of packed records. */
static void record_blocks(void) {
    static const struct {
        const char *name;
        uint32_t format;
        int64_t blocks, block_bytes, k;
    } gguf[] = {{"blocks_q4_0", LW_BLOCKS_Q4_0, 2, 18, 64},   {"blocks_q4_1", LW_BLOCKS_Q4_1, 2, 20, 64},
                {"blocks_q5_0", LW_BLOCKS_Q5_0, 2, 22, 64},   {"blocks_q5_1", LW_BLOCKS_Q5_1, 2, 24, 64},
                {"blocks_q8_0", LW_BLOCKS_Q8_0, 2, 34, 64},   {"blocks_iq4_nl", LW_BLOCKS_IQ4_NL, 2, 18, 64},
                {"blocks_q4_k", LW_BLOCKS_Q4_K, 1, 144, 256}, {"blocks_q5_k", LW_BLOCKS_Q5_K, 1, 176, 256},
                {"blocks_q6_k", LW_BLOCKS_Q6_K, 1, 210, 256}};
    for (size_t i = 0; i < sizeof gguf / sizeof *gguf; i++) {
        const lw_tensor weights = gguf_rows(gguf[i].blocks, gguf[i].block_bytes);
        record_block_product(gguf[i].name, lw_make_block_gemm(gguf[i].format, NULL, &weights, NULL, NULL),
                             gguf[i].k);
    }
    static const char *const names[] = {"blocks_nbits2", "blocks_nbits4", "blocks_nbits8"};
    for (int64_t i = 0, bits = 2; i < 3; i++, bits *= 2) {
        const lw_tensor weights = gguf_rows(2, 2 * bits), bias = IN(LW_FP32, 17);
        lw_block_gemm_command command =
            lw_make_block_gemm(LW_BLOCKS_NBITS2 - 2 + (uint32_t)bits, NULL, &weights, &bias, NULL);
        command.block_length = 16;
        command.scales = IN(LW_FP32, 17, 2);
        command.zero_points = bits == 4 ? IN(LW_FP32, 17, 2) : IN(LW_UINT8, 17, (bits + 3) / 4);
        command.residual = IN(LW_FP32, 3, 17);
        command.activation = LW_ACTIVATION_CLAMP;
        command.min = -5;
        command.max = INFINITY;
        command.function = bits == 4 ? LW_FUNCTION_HARD_SWISH : 0;
        record_block_product(names[i], command, 29);
    }
    const lw_tensor weights = gguf_rows(2, 20), indices = given(DENSE(LW_INT64, 3), (int64_t[]){16, 0, -4});
    const lw_tensor rows = OUT(LW_FP32, 3, 64);
    const lw_block_lookup_command lookup = lw_make_block_lookup(LW_BLOCKS_Q4_1, &indices, &weights, &rows);
    RECORD("block_lookup", lookup);
}

/* 16-bit floats whose bytes are bell-shaped could be NaNs. */
static lw_tensor halves(lw_tensor tensor) {
    tensor = input(tensor);
    uint8_t *data = inputs + (tensor.storage.addr - INPUTS_ADDRESS);
    for (size_t top = 1; top < tensor.storage.nbytes; top += 2)
        data[top] = (uint8_t)((data[top] & 0x83) | 0x3c);
    return tensor;
}

static void record_float_layers(void) {
    lw_tensor x = IN(LW_FP32, 3, 9), w = halves(DENSE(LW_BF16, 9, 19)), bias = IN(LW_FP32, 19),
              y = OUT(LW_FP32, 3, 19);
    lw_fused_gemm_command product = {.gemm = lw_make_gemm(&x, &w, &bias, &y)};
    product.fusion = (lw_fusion){.residual = IN(LW_FP32, 3, 19), .function = LW_FUNCTION_HARD_SWISH};
    RECORD("gemm_float", product);
    record_weights("gemm_float", "scalar");
    x = halves(DENSE(LW_FP16, 1, 5, 4)), w = IN(LW_FP32, 18, 3, 2), y = OUT(LW_FP16, 1, 4, 18);
    lw_conv_command sliding = lw_make_conv(&x, &w, NULL, &y);
    sliding.groups = 2;
    sliding.pad_before[0] = 1;
    RECORD("conv_float", sliding);
    record_weights("conv_float", "scalar");
}

static void record_int16_layers(void) {
    const lw_tensor x = IN(LW_INT16, 3, 21), w = IN(LW_INT8, 21, 3), y = scaled(OUT(LW_INT16, 3, 3), 1, 0);
    const lw_tensor bias = given(DENSE(LW_INT64, 3), (int64_t[]){-70000, 5, (int64_t)1 << 32});
    lw_gemm_command product = lw_make_gemm(&x, &w, &bias, &y);
    product.requant = LW_REQUANT_SINGLE_ROUND;
    product.multipliers =
        given(DENSE(LW_INT32, 3, 2), (int32_t[]){0x5a820000, -6, 1 << 30, -7, 1 << 30, -17});
    RECORD("gemm_int16", product);
}

/* A state starts as the outputs' memory does. */
static void record_recurrent(void) {
    const lw_tensor x = scaled(IN(LW_INT8, 2, 3, 5), 0.02F, 3), w = scaled(IN(LW_INT8, 12, 5), 0.02F, 0);
    const lw_tensor r = scaled(IN(LW_INT8, 12, 3), 0.03F, 0), bias = IN(LW_INT32, 12),
                    y = OUT(LW_INT8, 2, 3, 3);
    const lw_tensor hidden = scaled(OUT(LW_INT8, 2, 3), 0.008F, -2),
                    cell = scaled(OUT(LW_INT16, 2, 3), 0x1p-13F, 0);
    lw_lstm_command lstm = lw_make_lstm(&x, &w, &r, &bias, &y, &hidden, &cell);
    lstm.cell_clip = 2;
    RECORD("lstm", lstm);
    const lw_tensor features = IN(LW_INT8, 2, 6), times = scaled(IN(LW_INT8, 6, 5), 0.01F, 0),
                    added = IN(LW_INT32, 3);
    const lw_tensor units = scaled(OUT(LW_INT8, 2, 3), 0.2F, 5),
                    state = scaled(OUT(LW_INT8, 2, 6, 5), 0.1F, -9);
    const lw_svdf_command svdf = lw_make_svdf(&features, &times, &added, &units, &state);
    RECORD("svdf", svdf);
}

static lw_tensor image(lw_tensor (*place)(lw_tensor), int64_t side, float scale) {
    return scaled(place(DENSE(LW_INT8, 1, side, side, 11)), scale, -4);
}

static void record_row_operations(void) {
    for (uint32_t i = 0; i < 2; i++) {
        const lw_tensor a = image(input, 3, 0.1F), b = image(input, i ? 1 : 3, 0.07F),
                        y = image(output, 3, 0.15F);
        lw_binary_command binary = lw_make_binary(i ? LW_BINARY_MULTIPLY : LW_BINARY_ADD, &a, &b, &y);
        binary.params.requant = i ? LW_REQUANT_DOUBLE_ROUND : LW_REQUANT_FLOAT;
        RECORD(i ? "binary_multiply" : "binary_add", binary);
    }
    lw_tensor x = image(input, 5, 0.1F), y = image(output, 3, 0.04F);
    lw_pool_command pool = lw_make_pool(LW_POOL_AVERAGE, &x, &y);
    for (int axis = 0; axis < 2; axis++) {
        pool.window[axis] = 3;
        pool.stride[axis] = 2;
        pool.pad_before[axis] = pool.pad_after[axis] = 1;
    }
    RECORD("pool", pool);
    const lw_tensor table = IN(LW_INT8, LW_TABLE_BYTES);
    x = image(input, 3, 1), y = image(output, 3, 1);
    lw_activation_command activation = lw_make_activation(LW_FUNCTION_TABLE, &x, &table, &y);
    RECORD("activation_table", activation);
    x = image(input, 2, 0.03F), y = scaled(image(output, 2, 1), 1.0F / 256, -128);
    lw_softmax_command softmax = lw_make_softmax(&x, &y);
    RECORD("softmax", softmax);
    x = IN(LW_FP32, 3, 21), y = OUT(LW_UINT8, 3, 21);
    lw_set_row_scales(&y, NULL, NULL);
    y.quant.scale_addr = OUT(LW_FP32, 3).storage.addr;
    y.quant.zero_point_addr = OUT(LW_INT32, 3).storage.addr;
    const lw_dynamic_quantize_command dynamic = lw_make_dynamic_quantize(&x, &y);
    RECORD("dynamic_quantize", dynamic);

    x = IN(LW_FP32, 37), y = OUT(LW_FP32, 37), header.is_approximate = true;
    activation = lw_make_activation(LW_FUNCTION_SIGMOID, &x, NULL, &y);
    RECORD("activation_float", activation);
    x = IN(LW_FP32, 2, 19), y = OUT(LW_FP32, 2, 19), header.is_approximate = true;
    softmax = lw_make_softmax(&x, &y);
    RECORD("softmax_float", softmax);
}

static lw_tensor rows_of(lw_tensor (*place)(lw_tensor), uint32_t dtype, int64_t rows, float scale) {
    return scaled(place(DENSE(dtype, 1, rows, 21)), scale, 0);
}

static void record_integers(void) {
    char name[32];
    lw_tensor x, y;
    for (uint32_t function = LW_BINARY_ADD; function <= LW_BINARY_LESS_OR_EQUAL; function++) {
        const bool keeps = function == LW_BINARY_MAXIMUM || function == LW_BINARY_MINIMUM;
        x = rows_of(input, LW_INT16, 2, 0.001F);
        const lw_tensor other = rows_of(input, LW_INT16, 1, keeps ? 0.001F : 0.0007F);
        y = function >= LW_BINARY_EQUAL ? OUT(LW_UINT8, 1, 2, 21)
                                        : rows_of(output, LW_INT16, 2, keeps ? 0.001F : 0.003F);
        lw_binary_command binary = lw_make_binary(function, &x, &other, &y);
        binary.params.requant = LW_REQUANT_DOUBLE_ROUND;
        snprintf(name, sizeof name, "binary_int16_%u", (unsigned)function);
        RECORD(name, binary);
    }
    for (uint32_t function = LW_REDUCE_SUM; function <= LW_REDUCE_ARG_MIN; function++) {
        x = rows_of(input, LW_INT8, 5, 0.1F);
        y = function >= LW_REDUCE_ARG_MAX ? OUT(LW_INT32, 1, 21) : rows_of(output, LW_INT8, 1, 0.1F);
        const lw_reduce_command reduce = lw_make_reduce(function, &x, 2, &y);
        snprintf(name, sizeof name, "reduce_%u", (unsigned)function);
        RECORD(name, reduce);
    }
    x = rows_of(input, LW_INT16, 2, 0.0003F), y = rows_of(output, LW_INT16, 2, 0x1p-15F);
    const lw_activation_command tanh_int16 = lw_make_activation(LW_FUNCTION_TANH, &x, NULL, &y);
    RECORD("activation_int16", tanh_int16);
    x = rows_of(input, LW_INT16, 2, 0.0003F), y = rows_of(output, LW_INT16, 2, 0x1p-15F);
    lw_row_command row = lw_make_row_function(LW_ROW_SOFTMAX, &x, &y);
    RECORD("softmax_int16", row);
    x = rows_of(input, LW_INT8, 2, 0.05F), y = scaled(OUT(LW_INT8, 1, 2, 21), 0x1p-4F, 127);
    row = lw_make_row_function(LW_ROW_LOG_SOFTMAX, &x, &y);
    RECORD("log_softmax", row);
}

static void record_transformer(void) {
    for (uint32_t function = LW_FUNCTION_SIGMOID; function <= LW_FUNCTION_GELU_TANH; function++) {
        const lw_tensor gate = IN(LW_FP32, 37), up = IN(LW_FP32, 37), y = OUT(LW_FP32, 37);
        const lw_gated_command gated = lw_make_gated(function, &gate, &up, &y);
        char name[16];
        snprintf(name, sizeof name, "gated_%u", (unsigned)function);
        RECORD(name, gated);
    }
    lw_tensor x = IN(LW_FP32, 2, 19), y = OUT(LW_FP32, 2, 19);
    const lw_softmax_command softmax = lw_make_softmax(&x, &y);
    RECORD("softmax_exact", softmax);
    for (uint32_t i = 0; i < 2; i++) {
        x = IN(LW_FP32, 2, 37), y = OUT(LW_FP32, 2, 37);
        lw_norm_command norm = lw_make_norm(i ? LW_NORM_LAYER : LW_NORM_RMS, &x, NULL, 0.01F, &y);
        norm.gain = IN(LW_FP32, 37);
        if (i) {
            norm.residual = IN(LW_FP32, 2, 37), norm.bias = IN(LW_FP32, 37), norm.beta = IN(LW_FP32, 37);
            norm.sum = OUT(LW_FP32, 2, 37);
        }
        RECORD(i ? "norm_layer" : "norm_rms", norm);
        x = IN(LW_FP32, 2, 3, 12), y = OUT(LW_FP32, 2, 3, 12);
        const lw_tensor cos = IN(LW_FP32, 4, 5), sin = IN(LW_FP32, 4, 5);
        lw_rotary_command rotary =
            lw_make_rotary(i ? LW_ROTARY_INTERLEAVED : LW_ROTARY_HALVES, &x, &cos, &sin, &y);
        rotary.offset = 1;
        if (i)
            rotary.positions = given(DENSE(LW_INT64, 3), (int64_t[]){2, 0, 1});
        RECORD(i ? "rotary_interleaved" : "rotary_halves", rotary);
    }
}

/* The caches' second entry holds one position of the fill from before. */
static void record_attention(void) {
    const lw_tensor query = IN(LW_FP32, 2, 4, 5, 8), key = IN(LW_FP32, 2, 2, 5, 8);
    const lw_tensor value = IN(LW_FP32, 2, 2, 5, 3), y = OUT(LW_FP32, 2, 4, 5, 3);
    lw_attention_command command = lw_make_attention(&query, &key, &value, &y);
    command.mask = IN(LW_FP32, 4, 1, 6);
    command.past_lengths = given(DENSE(LW_INT32, 2), (int32_t[]){0, 1});
    command.key_lengths = given(DENSE(LW_INT64, 2), (int64_t[]){4, 6});
    command.key_cache = OUT(LW_FP16, 2, 2, 6, 8);
    command.value_cache = OUT(LW_BF16, 2, 2, 6, 3);
    command.scale = 0.02F;
    command.causal = 1;
    command.window = 3;
    RECORD("attention", command);
}

/* The first ends where the draft's block does. */
static void record_preprocessing(void) {
    lw_tensor x = IN(LW_UINT8, 9, 11, 3), y = OUT(LW_FP32, 4, 5, 3);
    lw_preproc_command command = lw_make_preproc(&x, &y);
    command.crop_x = 2;
    command.color_out = LW_COLOR_BGR;
    command.normalize_scale[1] = 0.017F;
    command.normalize_bias[1] = -2.1F;
    record("preproc_draft", &command, offsetof(lw_preproc_command, interpolation));
    x = IN(LW_UINT8, 10, 18), y = scaled(OUT(LW_INT8, 8, 8, 3), 1, -128);
    command = lw_make_preproc(&x, &y);
    command.chroma[0] = IN(LW_UINT8, 5, 9, 2);
    command.color_in = LW_COLOR_NV12;
    command.yuv_matrix = LW_YUV_BT709;
    command.fit = LW_FIT_LETTERBOX;
    memset(command.fill, 114, 3);
    RECORD("preproc_nv12", command);
    for (int is_new = 0; is_new < 2; is_new++) {
        x = IN(LW_UINT8, 15, 18), y = OUT(LW_UINT8, 4, 7);
        command = lw_make_preproc(&x, &y);
        command.color_in = LW_COLOR_I420;
        command.interpolation = is_new ? LW_RESIZE_ANTIALIASED : LW_RESIZE_BILINEAR;
        command.yuv_matrix = is_new ? LW_YUV_BY_SIZE : LW_YUV_BT601;
        command.yuv_gray = is_new ? LW_GRAY_FULL_RANGE : LW_GRAY_AS_STORED;
        RECORD(is_new ? "preproc_antialiased" : "preproc_gray_as_stored", command);
    }
}

static void record_moves(void) {
    lw_tensor x = IN(LW_INT16, 2, 4, 5, 3), y = OUT(LW_INT16, 2, 3);
    const lw_tensor points = given(DENSE(LW_INT32, 2, 2), (int32_t[]){3, 0, -3, 2});
    lw_gather_command gather = lw_make_gather(&x, 1, &points, &y);
    gather.batch_axes = 1;
    gather.coordinates = 2;
    RECORD("gather", gather);
    for (uint32_t nearest = 0; nearest < 2; nearest++) {
        x = IN(LW_INT8, 1, 4, 5, 3), y = OUT(LW_INT8, 1, 7, 3, 3);
        lw_resize_command resize = lw_make_resize(nearest, &x, &y);
        resize.align_corners = nearest;
        resize.half_pixel_centers = !nearest;
        RECORD(nearest ? "resize_nearest" : "resize_bilinear", resize);
    }
}

int main(void) {
    record_conversions();
    record_products();
    record_convolutions();
    record_row_operations();
    record_attention();
    record_preprocessing();
    record_blocks();
    record_transformer();
    record_float_layers();
    record_int16_layers();
    record_recurrent();
    record_moves();
    record_integers();
    return 0;
}
