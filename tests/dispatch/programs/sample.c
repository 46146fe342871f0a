/* image -> conv -> features -> pool -> pooled = flat -> gemm -> scores, and total += scores. */
#include "common.h"

static void fill_pattern(int8_t *values, size_t count, unsigned step) {
    for (size_t i = 0; i < count; i++)
        values[i] = (int8_t)((int)((i * i + i * step) % 31) - 15);
}

void fill_sample(const loaded *program) {
    const int64_t batch = info_of(program, "image").tensor.logical.sizes[0];
    for (int64_t i = 0; i < batch; i++)
        fill_pattern((int8_t *)data_of(program, "image") + i * SAMPLE_PIXELS, SAMPLE_PIXELS, 7);
}

#define NAME(text) (options.disguised ? "other " text : (text))

static lw_tensor add_filters(lw_builder *builder, sample_options options) {
    int8_t values[4 * 3 * 3 * 2];
    const float scales[] = {0.01F, 0.02F, 0.03F, options.change == 1 ? 0.05F : 0.04F};
    fill_pattern(values, sizeof values, options.change == 2 ? 4 : 3);
    lw_tensor filters = DENSE(LW_INT8, values, 4, 3, 3, 2);
    lw_set_axis_scales(&filters, 0, scales, NULL);
    const lw_tensor plain = ADD(builder, filters, NAME("filters"), .kind = LW_TENSOR_CONSTANT,
                                .memory = options.disguised ? NULL : "DTCM");
    if (!options.packed)
        return plain;
    filters.storage.addr = 0;
    return ADD(builder, filters, NAME("packed"), .kind = LW_TENSOR_CONSTANT, .packed_from = NAME("filters"));
}

static lw_tensor add_matrix(lw_builder *builder, sample_options options) {
    int8_t values[16 * SAMPLE_CLASSES];
    fill_pattern(values, sizeof values, 5);
    return ADD(builder, scaled(DENSE(LW_INT8, values, 16, SAMPLE_CLASSES), 0.2F, 0), NAME("matrix"),
               .kind = LW_TENSOR_CONSTANT, .alignment = options.disguised ? 256 : 0);
}

lw_builder *declare_sample(sample_options options) {
    static const int8_t first_total[] = {1, -2, 3};
    const int64_t any = LW_ANY_SIZE;
    lw_builder *builder = lw_new_builder();
    int64_t batch;
    if (options.disguised)
        must(lw_add_symbol(builder, "unused", 5, &batch, &said));
    must(lw_add_symbol(builder, NAME("batch"), options.batch, &batch, &said));
    batch = options.change == 3 ? options.batch : batch;
    lw_tensor matrix = options.disguised ? add_matrix(builder, options) : (lw_tensor){0};
    const lw_tensor image = ADD(builder, scaled(DENSE(LW_INT8, NULL, batch, 6, 6, 2), 0.5F, 1), NAME("image"),
                                NAME("camera/left"), .kind = LW_TENSOR_INPUT, .alignment = 32);
    const lw_tensor filters = add_filters(builder, options);
    const lw_tensor features =
        ADD(builder, scaled(DENSE(LW_INT8, NULL, any, any, any, any), 0.25F, -3), NAME("features"));
    const lw_tensor pooled =
        ADD(builder, scaled(DENSE(LW_INT8, NULL, any, 2, 2, 4), 0.25F, -3), NAME("pooled"));
    const lw_tensor flat = ADD(builder, scaled(DENSE(LW_INT8, NULL, any, 16), 0.25F, -3), NAME("flat"),
                               .alias_of = NAME("pooled"));
    matrix = options.disguised ? matrix : add_matrix(builder, options);
    const lw_tensor scores = ADD(builder, scaled(DENSE(LW_INT8, NULL, any, any), 0.5F, options.change == 4),
                                 NAME("scores"), .kind = LW_TENSOR_OUTPUT);
    const lw_tensor total = ADD(builder, scaled(DENSE(LW_INT8, first_total, 1, SAMPLE_CLASSES), 0.5F, 0),
                                NAME("total"), .kind = LW_TENSOR_PERSISTENT, .memory = NAME("backup"),
                                .flags = LW_TENSOR_FIXED_OFFSET, .offset = options.disguised ? 0 : 5);
    const lw_tensor first = ADD(builder, scaled(DENSE(LW_INT8, NULL, 1, SAMPLE_CLASSES), 0.5F, 0),
                                NAME("first"), .alias_of = NAME("scores"));
    const lw_conv_command conv = lw_make_conv(&image, &filters, NULL, &features);
    lw_pool_command pool =
        lw_make_pool(options.change == 5 ? LW_POOL_AVERAGE : LW_POOL_MAX, &features, &pooled);
    pool.window[0] = pool.window[1] = pool.stride[0] = pool.stride[1] = 2;
    const lw_gemm_command gemm = lw_make_gemm(&flat, &matrix, NULL, &scores);
    const lw_binary_command add = options.change == 6 ? lw_make_binary(LW_BINARY_ADD, &first, &total, &total)
                                                      : lw_make_binary(LW_BINARY_ADD, &total, &first, &total);
    APPEND(builder, conv);
    APPEND(builder, pool);
    APPEND(builder, gemm);
    APPEND(builder, add);
    return builder;
}
