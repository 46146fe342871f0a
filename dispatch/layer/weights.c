#include "dispatch/layer/weights.h"

#include "abi/base/checked.h"
#include "dispatch/call/scratch.h"
#include "dispatch/convert/box.h"
#include "kernels/gemm.h"

#include <lanewise/packed.h>

enum { PIECE_BYTES = LW_FIRMWARE ? 64 : 4096 };

static const lw_panels_kernel *const panels_kernels[] = {LW_PANELS_KERNELS(LW_ROW)};

size_t lw_panel_bytes(const lw_panel_format *format, size_t k) {
    return lw_align(k, format->k_group) * format->panel_columns;
}

bool lw_is_packed_as(const lw_layer *layer, const lw_panel_format *format) {
    const lw_packed_header *header = &layer->stored.header;
    return layer->packed && header->panel_columns == format->panel_columns &&
           header->k_group == format->k_group && header->section_columns == format->section_columns;
}

uint32_t lw_weights_flags(const lw_layer *layer, const lw_panel_format *format, bool in_place) {
    const lw_view *weights = &layer->weights.view;
    if (layer->packed)
        return lw_is_packed_as(layer, format) ? 0 : LW_INFO_WEIGHTS_STALE;
    return weights->elements && weights->kind != LW_OPAQUE && !in_place ? LW_INFO_WEIGHTS_PLAIN : 0;
}

lw_packed_layout lw_packed_layout_of(const lw_layer *layer, const lw_panel_format *format) {
    lw_packed_layout layout = {
        .header = {.version = lw_is_float_layer(layer) ? LW_PACKED_FLOATS_VERSION : LW_PACKED_BYTES_VERSION,
                   .dtype = (uint8_t)layer->weights.view.dtype,
                   .shared_axes = layer->shared_axes,
                   .matrices = (uint32_t)layer->matrices,
                   .k = (uint32_t)layer->k,
                   .n = (uint32_t)layer->n,
                   .section_columns = (uint32_t)lw_max(format->section_columns, 1),
                   .panel_columns = (uint16_t)format->panel_columns,
                   .k_group = (uint8_t)format->k_group,
                   .element_bytes = layer->weights.view.type->bytes}};
    memcpy(layout.header.magic, LW_PACKED_MAGIC, sizeof layout.header.magic);
    lw_lay_out_packed(&layout);
    layout.header.bytes = (uint64_t)layout.appendix_offset;
    return layout;
}

size_t lw_panel_index(const lw_packed_layout *layout, size_t matrix, size_t column) {
    if (!LW_FIRMWARE && (matrix | column) == 0)
        return 0;
    const uint32_t section = (uint32_t)column / layout->header.section_columns;
    const uint32_t within = (uint32_t)column % layout->header.section_columns;
    return (matrix * (size_t)layout->sections + section) * (size_t)layout->section_panels +
           within / layout->header.panel_columns;
}

size_t lw_matrix_of(const lw_layer *layer, int64_t batch) {
    size_t matrix = 0, weight = 1;
    for (unsigned axis = layer->weights.batch_rank; axis-- > 0;) {
        const int64_t size = layer->weights.view.sizes[axis], index = lw_take_digit(&batch, size);
        if (!(layer->shared_axes >> axis & 1)) {
            matrix += (size_t)index * weight;
            weight *= (size_t)size;
        }
    }
    return matrix;
}

/* A box of one weight: the first of the part's first column. */
static void start_box(const lw_layer *layer, const lw_weights_part *part, lw_box *box) {
    const lw_operand *weights = &layer->weights;
    int64_t matrix = (int64_t)part->matrix;
    lw_box_init(box);
    box->origin[weights->column_axis] = (int64_t)part->first_column;
    for (int i = LW_X; lw_is_transposed(layer) && i >= LW_Z && weights->spatial_axis[i] != LW_NO_AXIS; i--)
        box->origin[weights->spatial_axis[i]] = lw_take_digit(&matrix, layer->axis[i].kernel);
    for (unsigned axis = weights->batch_rank; axis-- > 0;)
        if (!(layer->shared_axes >> axis & 1))
            box->origin[axis] = lw_take_digit(&matrix, weights->view.sizes[axis]);
}

bool lw_find_k_stride(const lw_layer *layer, ptrdiff_t *k_stride) {
    const lw_operand *weights = &layer->weights;
    if (weights->view.kind != LW_STRIDED)
        return false;
    int64_t stride = weights->view.strides[weights->channel_axis], count = layer->group_channels;
    for (int i = LW_X; i >= LW_Z; i--) {
        if (layer->axis[i].kernel == 1 || lw_is_transposed(layer))
            continue;
        if (count == 1)
            stride = weights->stride[i];
        else if (weights->stride[i] != stride * count)
            return false;
        count *= layer->axis[i].kernel;
    }
    *k_stride = count == 1 ? 1 : (ptrdiff_t)stride;
    return true;
}

bool lw_has_plain_columns(const lw_layer *layer) {
    const lw_view *view = &layer->weights.view;
    ptrdiff_t k_stride;
    return view->dtype == LW_INT8 && view->elements && lw_find_k_stride(layer, &k_stride) && k_stride == 1 &&
           view->strides[layer->weights.column_axis] >= 0;
}

void lw_read_weights(const lw_layer *layer, const lw_weights_part *part, uint8_t *block, size_t k_stride,
                     size_t column_stride) {
    const lw_operand *weights = &layer->weights;
    lw_box box;
    start_box(layer, part, &box);
    box.extent[weights->column_axis] = (int64_t)part->columns;
    box.strides[weights->column_axis] = (int64_t)column_stride;
    box.strides[weights->channel_axis] = (int64_t)k_stride;
    for (size_t done = 0; done < part->k; done += (size_t)box.extent[weights->channel_axis]) {
        int64_t tap = (int64_t)(part->first_k + done);
        const int64_t channel = lw_take_digit(&tap, layer->group_channels);
        for (int i = LW_X; !lw_is_transposed(layer) && i >= LW_Z && weights->spatial_axis[i] != LW_NO_AXIS;
             i--)
            box.origin[weights->spatial_axis[i]] = lw_take_digit(&tap, layer->axis[i].kernel);
        box.origin[weights->channel_axis] = channel;
        box.extent[weights->channel_axis] =
            lw_min(layer->group_channels - channel, (int64_t)(part->k - done));
        lw_read_box(layer->call->tiers, &weights->view, &box, block + done * k_stride);
    }
}

/* Copies a part to [columns][k] bytes. */
static void read_packed(const lw_layer *layer, const lw_weights_part *part, uint8_t *piece) {
    const lw_packed_layout *stored = &layer->stored;
    const lw_packed_header *header = &stored->header;
    const size_t group = header->k_group, group_bytes = header->panel_columns * group;
    for (size_t column = part->first_column; column < part->first_column + part->columns; column++) {
        const size_t place = column % header->section_columns % header->panel_columns;
        const uint8_t *panel = layer->packed + stored->panels_offset +
                               lw_panel_index(stored, part->matrix, column) * (size_t)stored->panel_bytes;
        size_t offset = part->first_k / group * group_bytes + place * group, within = part->first_k % group;
        for (size_t k = 0; k < part->k; k++) {
            *piece++ = panel[offset + within];
            if (++within == group) {
                within = 0;
                offset += group_bytes;
            }
        }
    }
}

void lw_write_panels(lw_tiers tiers, const lw_panels_job *job) {
    const bool unit_stride = job->k_stride == 1 || job->column_stride == 1;
    for (size_t row = 0; row < LW_COUNT_OF(panels_kernels); row++) {
        const lw_panels_kernel *kernel = panels_kernels[row];
        const bool fits =
            unit_stride && kernel->panel_columns == job->panel_columns && kernel->k_group == job->k_group;
        if (lw_has_tier(tiers, kernel->tier) && (fits || kernel->panel_columns == 0)) {
            kernel->pack(job);
            return;
        }
    }
}

/* Weights that no pair of strides describes go through a small buffer, one piece of a panel at a time. */
static __attribute__((noinline)) void pack_in_pieces(const lw_layer *layer, const lw_weights_part *part,
                                                     const lw_panels_job *whole) {
    uint8_t buffer[PIECE_BYTES];
    const size_t width = whole->panel_columns, k_step = PIECE_BYTES / width;
    for (size_t column = 0; column < part->columns; column += width) {
        for (size_t k = 0; k < part->k; k += k_step) {
            const lw_weights_part piece = {part->matrix, part->first_column + column,
                                           lw_min_size(width, part->columns - column), part->first_k + k,
                                           lw_min_size(k_step, part->k - k)};
            if (layer->packed)
                read_packed(layer, &piece, buffer);
            else
                lw_read_weights(layer, &piece, buffer, 1, piece.k);
            lw_panels_job job = *whole;
            job.weights = buffer;
            job.k_stride = 1;
            job.column_stride = (ptrdiff_t)piece.k;
            job.k = piece.k;
            job.columns = piece.columns;
            job.panels += column / width * whole->panel_bytes + k * width;
            job.sums += 4 * column;
            lw_write_panels(layer->call->tiers, &job);
        }
    }
}

const uint8_t *lw_first_weight(const lw_layer *layer, const lw_weights_part *part) {
    const lw_view *view = &layer->weights.view;
    lw_box box;
    start_box(layer, part, &box);
    int64_t offset = 0;
    for (unsigned axis = 0; axis < view->rank; axis++)
        offset += box.origin[axis] * view->strides[axis];
    return view->data + offset;
}

static void copy_panels(const lw_layer *layer, const lw_weights_part *part, const lw_panels_job *job) {
    const lw_packed_layout *stored = &layer->stored;
    const size_t first = lw_panel_index(stored, part->matrix, part->first_column),
                 bytes = (size_t)stored->panel_bytes;
    const uint8_t *sums = layer->packed + sizeof stored->header + first * job->panel_columns * 4;
    for (size_t panel = 0; panel * job->panel_columns < part->columns; panel++)
        memcpy(job->panels + panel * job->panel_bytes,
               layer->packed + stored->panels_offset + (first + panel) * bytes, bytes);
    for (size_t column = 0; column < part->columns; column++) {
        const uint32_t sum =
            (uint32_t)lw_load_i32(job->sums + 4 * column) + (uint32_t)lw_load_i32(sums + 4 * column);
        memcpy(job->sums + 4 * column, &sum, 4);
    }
}

void lw_add_panels(const lw_layer *layer, const lw_panel_format *format, const lw_weights_part *part,
                   uint8_t *panels, size_t panel_stride, uint8_t *sums) {
    const lw_view *view = &layer->weights.view;
    lw_panels_job job = {.k = part->k,
                         .columns = part->columns,
                         .flip = view->dtype == LW_UINT8 && !layer->packed ? 0x80 : 0,
                         .panel_columns = format->panel_columns,
                         .k_group = format->k_group,
                         .panels = panels,
                         .panel_bytes = panel_stride,
                         .sums = sums};
    if (part->k == 0)
        return;
    /* Packing again makes everything anew, so that it mends damaged sums. */
    if (lw_is_packed_as(layer, format) && !layer->call->packed) {
        copy_panels(layer, part, &job);
        return;
    }
    if (!lw_find_k_stride(layer, &job.k_stride)) {
        pack_in_pieces(layer, part, &job);
        return;
    }
    job.weights = lw_first_weight(layer, part) + (ptrdiff_t)part->first_k * job.k_stride;
    job.column_stride = (ptrdiff_t)view->strides[layer->weights.column_axis];
    lw_write_panels(layer->call->tiers, &job);
}

void lw_make_panels(const lw_layer *layer, const lw_panel_format *format, const lw_weights_part *part,
                    uint8_t *panels, uint8_t *sums) {
    memset(sums, 0, 4 * lw_align(part->columns, format->panel_columns));
    lw_add_panels(layer, format, part, panels, lw_panel_bytes(format, part->k), sums);
}
