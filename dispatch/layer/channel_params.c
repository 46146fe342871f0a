#include "dispatch/layer/channel_params.h"

#include "dispatch/call/scratch.h"
#include "dispatch/convert/box.h"
#include "dispatch/layer/phases.h"

/* The arrays after a lw_channel_params. The fixed-point modes have no scales, and multipliers take their
 * place. */
enum { OFFSETS, WEIGHT_ZEROS, CENTRED_SUMS, BIAS, SCALES, EXPONENTS, ARRAYS, MULTIPLIERS = SCALES };

static const lw_output_kernel *const output_kernels[] = {LW_OUTPUT_KERNELS(LW_ROW)};

bool lw_entries_are_dense(const lw_view *view) {
    const int64_t row_bytes = view->rank == 1 ? 4 : 8;
    return view->kind == LW_STRIDED && (view->sizes[0] == 1 || view->strides[0] == row_bytes) &&
           (view->rank == 1 || view->strides[1] == 4);
}

const uint8_t *lw_read_entries(const lw_layer *layer, const lw_view *view, size_t first, size_t count,
                               void *buffer) {
    const size_t row_bytes = (size_t)view->rank * 4;
    if (lw_entries_are_dense(view))
        return view->data + first * row_bytes;
    lw_box box;
    lw_box_init(&box);
    box.origin[0] = (int64_t)first;
    box.extent[0] = (int64_t)count;
    box.strides[0] = (int64_t)row_bytes;
    box.extent[1] = view->rank;
    box.strides[1] = 4;
    lw_read_box(layer->call->tiers, view, &box, buffer);
    return buffer;
}

size_t lw_columns_bytes(size_t capacity) {
    return lw_align(sizeof(lw_channel_params), LW_SCRATCH_ALIGN) + ARRAYS * capacity * 4;
}

static void *array(lw_channel_params *columns, size_t which) {
    return (uint8_t *)columns + lw_columns_bytes(0) + which * columns->capacity * 4;
}

void lw_init_columns(lw_channel_params *columns, const lw_layer *layer, const lw_panel_format *format,
                     bool signed_input, size_t capacity, uint8_t *panel_buffer) {
    LW_PICK(columns->kernel, output_kernels, layer->call->tiers);
    if (layer->deep)
        columns->kernel = &lw_output_wide;
    columns->layer = layer;
    columns->format = *format;
    columns->signed_input = signed_input;
    columns->in_place = columns->kernel_centres = false;
    columns->capacity = capacity;
    columns->panel_buffer = panel_buffer;
    columns->matrix = SIZE_MAX;
    columns->offsets = array(columns, OFFSETS);
    columns->weight_zeros = array(columns, WEIGHT_ZEROS);
    columns->centred_sums = array(columns, CENTRED_SUMS);
    columns->late_bias = layer->late_bias ? array(columns, BIAS) : NULL;
    columns->stage = layer->stage;
    columns->stage.scales = array(columns, SCALES);
    columns->stage.float_bias = array(columns, BIAS);
    columns->stage.multipliers = array(columns, MULTIPLIERS);
    columns->stage.exponents = array(columns, EXPONENTS);
}

static const uint8_t *load_in_place(lw_channel_params *columns) {
    const lw_layer *layer = columns->layer;
    int32_t *sums = array(columns, CENTRED_SUMS);
    columns->panels =
        lw_first_weight(layer, &(lw_weights_part){.matrix = columns->matrix, .first_column = columns->first});
    columns->panel_stride = (size_t)layer->weights.view.strides[layer->weights.column_axis];
    const lw_byte_rows rows = {columns->panels, (ptrdiff_t)columns->panel_stride, columns->count,
                               (size_t)layer->k, 0x80};
    if (!columns->kernel_centres)
        lw_sum_bytes(layer->call->tiers, &rows, true, sums);
    return (const uint8_t *)sums;
}

/* Sets the panels, and returns their sums. */
static const uint8_t *load_panels(lw_channel_params *columns) {
    const lw_layer *layer = columns->layer;
    if (LW_FIRMWARE && columns->in_place)
        return load_in_place(columns);
    columns->panel_stride = lw_panel_bytes(&columns->format, (size_t)layer->k);
    if (lw_is_packed_as(layer, &columns->format)) {
        const size_t index = lw_panel_index(&layer->stored, columns->matrix, columns->first);
        columns->panels =
            layer->packed + layer->stored.panels_offset + index * (size_t)layer->stored.panel_bytes;
        return layer->packed + sizeof(lw_packed_header) + index * columns->format.panel_columns * 4;
    }
    const lw_weights_part part = {columns->matrix, columns->first, columns->count, 0, (size_t)layer->k};
    uint8_t *sums = array(columns, CENTRED_SUMS);
    if (LW_HAS_TRANSPOSED_CONV && layer->phase)
        lw_join_taps(layer->phase, &columns->format, columns->first, columns->count, columns->panel_buffer,
                     sums);
    else
        lw_make_panels(layer, &columns->format, &part, columns->panel_buffer, sums);
    columns->panels = columns->panel_buffer;
    return sums;
}

static void fill(float *values, size_t count, float value) {
    for (size_t i = 0; i < count; i += LW_COLUMN_PAD)
        for (size_t lane = 0; lane < LW_COLUMN_PAD; lane++)
            values[i + lane] = value;
}

/* Returns the bias that goes into the offsets, if any. Any other kind is left in its array. */
static const uint8_t *load_bias(lw_channel_params *columns) {
    const lw_layer *layer = columns->layer;
    void *buffer = array(columns, BIAS);
    if (layer->output.view.type->is_float || layer->late_bias)
        fill(buffer, columns->count, -0.0F);
    if (layer->bias.dtype == LW_ABSENT)
        return NULL;
    if (layer->bias.dtype == LW_INT32 && !layer->late_bias)
        return lw_read_entries(layer, &layer->bias, columns->first, columns->count, columns->offsets);
    if (layer->late_bias && layer->output.view.type->is_float)
        columns->late_bias = buffer = array(columns, EXPONENTS);
    memmove(buffer, lw_read_entries(layer, &layer->bias, columns->first, columns->count, buffer),
            4 * columns->count);
    return NULL;
}

static void load_offsets(lw_channel_params *columns, const uint8_t *sums) {
    const lw_layer *layer = columns->layer;
    const lw_view *weights = &layer->weights.view;
    const bool per_column = weights->quant.scheme == LW_QUANT_PER_AXIS && weights->quant.zero_points;
    const int32_t input_zero =
        layer->input.view.quant.zero_point + lw_input_shift(layer, columns->signed_input);
    const lw_offsets_job job = {
        .sums = sums,
        .bias = load_bias(columns),
        .zero_points = per_column ? weights->quant.zero_points + 4 * columns->first : NULL,
        .zero_point = weights->quant.zero_point - (weights->dtype == LW_UINT8 ? 128 : 0),
        .k = (int32_t)layer->k,
        .input_zero = layer->per_row || columns->kernel_centres ? 0 : input_zero,
        .weight_zeros = columns->weight_zeros,
        .centred_sums = columns->centred_sums,
        .offsets = columns->offsets};
    columns->kernel->offsets(&job, 0, columns->count);
}

static void load_scales(lw_channel_params *columns) {
    const lw_layer *layer = columns->layer;
    const lw_view *input = &layer->input.view, *weights = &layer->weights.view;
    const bool per_column = weights->quant.scheme == LW_QUANT_PER_AXIS;
    float *scales = array(columns, SCALES);
    const lw_scales_job job = {.stored = per_column ? weights->quant.scales + 4 * columns->first
                                                    : (const uint8_t *)&weights->quant.scale,
                               .inverse = weights->quant.inverse,
                               .input_scale = layer->per_row ? 1 : lw_true_scale(input, input->quant.scale),
                               .output_scale = layer->per_row ? 1 : layer->stage.output_scale,
                               .scales = scales};
    /* Stray denormals in the padding would slow the kernels down. */
    fill(scales + lw_align(columns->count, LW_COLUMN_PAD) - LW_COLUMN_PAD, 1, 0);
    columns->kernel->scales(&job, 0, per_column ? columns->count : 1);
    if (!per_column)
        fill(scales, columns->count, scales[0]);
}

static void load_multipliers(lw_channel_params *columns) {
    const lw_view *view = &columns->layer->multipliers;
    int32_t *multipliers = array(columns, MULTIPLIERS), *exponents = array(columns, EXPONENTS);
    const bool shared = view->sizes[0] == 1;
    const size_t count = columns->count, step = shared ? 0 : 8;
    /* The first two arrays are still free, and have room for the pairs. */
    const uint8_t *pairs = lw_read_entries(columns->layer, view, shared ? 0 : columns->first,
                                           shared ? 1 : count, array(columns, OFFSETS));
    for (size_t i = 0; i < count; i++) {
        multipliers[i] = lw_load_i32(pairs + step * i);
        exponents[i] = lw_load_i32(pairs + step * i + 4);
    }
}

/* Points at a stretch of the arrays that a prepared command keeps. */
static void take_kept(lw_channel_params *columns, const lw_channel_params *kept, size_t first) {
    columns->panel_stride = kept->panel_stride;
    columns->panels = kept->panels + first / kept->format.panel_columns * kept->panel_stride;
    columns->offsets = kept->offsets + first;
    columns->weight_zeros = kept->weight_zeros + first;
    columns->centred_sums = kept->centred_sums + first;
    columns->late_bias = kept->late_bias ? kept->late_bias + first : NULL;
    columns->stage.scales = kept->stage.scales + first;
    columns->stage.float_bias = kept->stage.float_bias + first;
    columns->stage.multipliers = kept->stage.multipliers + first;
    columns->stage.exponents = kept->stage.exponents + first;
}

void lw_load_stage(lw_channel_params *columns, size_t first, size_t count) {
    columns->first = first;
    columns->count = count;
    if (columns->stage.kind > LW_STAGE_REQUANT)
        load_multipliers(columns);
    else if (columns->stage.kind != LW_STAGE_INT32)
        load_scales(columns);
}

bool lw_load_columns(lw_channel_params *columns, size_t matrix, size_t first, size_t count) {
    if (columns->matrix == matrix && columns->first == first && columns->count == count)
        return false;
    columns->matrix = matrix;
    if (!LW_FIRMWARE && columns->layer->kept_columns) {
        columns->first = first;
        columns->count = count;
        take_kept(columns, columns->layer->kept_columns, first);
        return true;
    }
    lw_load_stage(columns, first, count);
    load_offsets(columns, load_panels(columns));
    return true;
}

size_t lw_kept_columns_bytes(const lw_layer *layer, const lw_panel_format *format) {
    const bool in_one_piece = layer->matrices == 1 && (format->section_columns == layer->n ||
                                                       format->section_columns % LW_COLUMN_PAD == 0);
    const bool is_static = !(layer->input.view.quant.count | layer->output.view.quant.count);
    return in_one_piece && is_static && layer->output.view.elements
               ? lw_columns_bytes(lw_align((size_t)layer->n, LW_COLUMN_PAD))
               : 0;
}

const lw_channel_params *lw_keep_columns(const lw_layer *layer, const lw_panel_format *format,
                                         bool signed_input, uint8_t *memory) {
    lw_channel_params *columns = (lw_channel_params *)memory;
    lw_init_columns(columns, layer, format, signed_input, lw_align((size_t)layer->n, LW_COLUMN_PAD), NULL);
    lw_load_columns(columns, 0, 0, (size_t)layer->n);
    return columns;
}

lw_sink lw_final_sink(const lw_channel_params *columns, uint8_t *out, ptrdiff_t stride) {
    const lw_stage *stage = &columns->stage;
    const int32_t raise = columns->layer->output.view.dtype == LW_INT8 ? 128 : 0;
    return (lw_sink){.data = out,
                     .stride = stride,
                     .offsets = columns->offsets,
                     .scales = stage->scales,
                     .zero_point = (uint8_t)(stage->zero_point + raise),
                     .low = (uint8_t)(stage->low + raise),
                     .high = (uint8_t)(stage->high + raise),
                     .flip = (uint8_t)raise};
}

lw_sink lw_raw_sink(const lw_channel_params *columns, int32_t *sums, size_t row_step) {
    return (lw_sink){
        .data = (uint8_t *)sums, .stride = (ptrdiff_t)(4 * row_step), .offsets = columns->offsets};
}
