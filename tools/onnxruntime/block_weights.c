/* From a model's block-quantized weights to packed ones. The library takes MatMulNBits' layout, and any other
 * is first rewritten into that. */
#include "block_steps.h"

#include <stdlib.h>

enum { SHORTEST_BLOCK = 16, LONGEST_BLOCK = 256 };

static const ep_block_form *form_of(const ep_step *step) {
    return &((const ep_blocks *)step->detail)->form;
}

int64_t ep_block_length(const ep_block_form *form) {
    int64_t length = LONGEST_BLOCK;
    while (length > SHORTEST_BLOCK && form->block % length)
        length /= 2;
    return length;
}

static int64_t block_count(const ep_block_form *form) {
    return (form->k + ep_block_length(form) - 1) / ep_block_length(form);
}

static int64_t bytes_for(const ep_block_form *form, int64_t elements) {
    return (elements * form->bits + 7) / 8;
}

static bool has_zeros(const ep_step *step) {
    return ep_has_entry(step, EP_BLOCKS_ZEROS) || form_of(step)->zero != 1U << (form_of(step)->bits - 1);
}

/* With plain weights, at no addresses. */
static lw_block_gemm_command describe_plain(const ep_step *step) {
    const ep_block_form *form = form_of(step);
    const int64_t blocks = block_count(form);
    const lw_tensor input = lw_matrix(LW_FP32, NULL, 1, form->k),
                    output = lw_matrix(LW_FP32, NULL, 1, form->n),
                    weights =
                        lw_matrix(LW_UINT8, NULL, form->n, bytes_for(form, blocks * ep_block_length(form)));
    lw_block_gemm_command command = lw_make_block_gemm(form->bits == 2   ? LW_BLOCKS_NBITS2
                                                       : form->bits == 4 ? LW_BLOCKS_NBITS4
                                                                         : LW_BLOCKS_NBITS8,
                                                       &input, &weights, NULL, &output);
    command.block_length = (uint32_t)ep_block_length(form);
    command.scales = lw_matrix(LW_FP32, NULL, form->n, blocks);
    if (has_zeros(step))
        command.zero_points =
            form->float_zeros ? command.scales : lw_matrix(LW_UINT8, NULL, form->n, bytes_for(form, blocks));
    return command;
}

lw_block_gemm_command ep_describe_blocks(const ep_step *step) {
    lw_block_gemm_command command = describe_plain(step);
    command.input = command.scales = command.zero_points = command.output = (lw_tensor){0};
    lw_set_packed(&command.weights, step->packed, step->packed_bytes);
    return command;
}

size_t ep_packed_blocks_bytes(const ep_step *step) {
    const lw_block_gemm_command command = describe_plain(step);
    lw_info info;
    return lw_query(NULL, &command, sizeof command, &info, NULL) == LW_OK ? (size_t)info.packed_bytes : 0;
}

static const ep_value *value_at(const ep_graph *graph, const ep_step *step, int entry) {
    return ep_has_entry(step, entry) ? &graph->values[step->values.at[entry]] : NULL;
}

static int compare_data(const void *first, size_t first_bytes, const void *second, size_t second_bytes) {
    if (first_bytes != second_bytes)
        return first_bytes < second_bytes ? -1 : 1;
    return first == second || !first_bytes ? 0 : memcmp(first, second, first_bytes);
}

int ep_compare_blocks(const ep_graph *first_graph, const ep_step *first, const ep_graph *second_graph,
                      const ep_step *second) {
    const ep_blocks *a = first->detail, *b = second->detail;
    const size_t order_bytes = (size_t)a->form.k * sizeof *a->order;
    int order = memcmp(&a->form, &b->form, sizeof a->form);
    if (!order)
        order = compare_data(a->order, a->order ? order_bytes : 0, b->order, b->order ? order_bytes : 0);
    for (int entry = EP_BLOCKS_VALUES; entry <= EP_BLOCKS_ZEROS && !order; entry++) {
        const ep_value *ours = value_at(first_graph, first, entry),
                       *theirs = value_at(second_graph, second, entry);
        order = compare_data(ours ? ours->data : NULL, ours ? ep_stored_bytes(ours) : 0,
                             theirs ? theirs->data : NULL, theirs ? ep_stored_bytes(theirs) : 0);
    }
    return order;
}

/* One of the three constants on its way to the library's layout. */
typedef struct rewriting {
    const ep_blocks *blocks;
    const uint8_t *from; /* NULL for zero points that are not given. */
    ep_pitch pitch;
    int64_t columns; /* Weights or blocks in a packed row. */
    int64_t repeats; /* So many of those come from one of the model's. */
    bool is_float, is_ordered;
} rewriting;

static bool is_ready(const rewriting *self, int64_t row_bytes) {
    const ep_block_form *form = &self->blocks->form;
    return self->from && self->repeats == 1 && self->pitch.column == 1 && !self->is_ordered &&
           (self->is_float || !form->sign) &&
           self->pitch.row * (self->is_float ? 32 : form->bits) == row_bytes * 8;
}

/* Columns go a few at a time, so that a transposed source is read from the cache. */
static void rewrite(const rewriting *self, uint8_t *to, int64_t row_bytes) {
    enum { STRETCH = 64 };
    const ep_block_form *form = &self->blocks->form;
    const unsigned bits = form->bits, mask = (1U << bits) - 1;
    for (int64_t first = 0; first < self->columns; first += STRETCH) {
        int64_t offsets[STRETCH];
        const int64_t count = self->columns - first < STRETCH ? self->columns - first : STRETCH;
        for (int64_t i = 0; i < count; i++)
            offsets[i] = (self->is_ordered ? self->blocks->order[first + i] : (first + i) / self->repeats) *
                         self->pitch.column;
        for (int64_t row = 0; row < form->n; row++) {
            uint8_t *target = to + row * row_bytes;
            const int64_t start = row * self->pitch.row;
            for (int64_t i = 0; self->is_float && self->from && i < count; i++)
                ((float *)target)[first + i] = ((const float *)self->from)[start + offsets[i]];
            for (int64_t i = 0; !self->is_float && i < count; i++) {
                const size_t source = (size_t)(start + offsets[i]) * bits, place = (size_t)(first + i) * bits;
                const unsigned value =
                    self->from ? (self->from[source / 8] >> source % 8 & mask) ^ form->sign : form->zero;
                target[place / 8] |= (uint8_t)(value << place % 8);
            }
        }
    }
}

/* Points the tensor at the constant, or at a copy that the caller frees. It fails without memory. */
static bool provide(const ep_graph *graph, const ep_step *step, int entry, lw_tensor *tensor, void **copy) {
    const ep_blocks *blocks = step->detail;
    const ep_block_form *form = &blocks->form;
    const ep_value *value = value_at(graph, step, entry);
    const bool are_values = entry == EP_BLOCKS_VALUES;
    const rewriting self = {blocks,
                            value ? value->data : NULL,
                            are_values                  ? form->values
                            : entry == EP_BLOCKS_SCALES ? form->scales
                                                        : form->zeros,
                            are_values ? form->k : block_count(form),
                            are_values ? 1 : form->block / ep_block_length(form),
                            tensor->dtype == LW_FP32,
                            are_values && blocks->order};
    const int64_t row_bytes = tensor->logical.sizes[1] * (int64_t)lw_dtype_bytes(tensor->dtype);
    tensor->storage.addr = (uintptr_t)self.from;
    if (tensor->dtype == LW_ABSENT || is_ready(&self, row_bytes))
        return true;
    *copy = calloc((size_t)form->n, (size_t)row_bytes);
    if (*copy)
        rewrite(&self, *copy, row_bytes);
    tensor->storage.addr = (uintptr_t)*copy;
    return *copy != NULL;
}

OrtStatus *ep_pack_blocks(const ep_graph *graph, const ep_step *step, void *to) {
    lw_block_gemm_command command = describe_plain(step);
    void *copies[3] = {0};
    lw_error error;
    OrtStatus *status = NULL;
    if (!provide(graph, step, EP_BLOCKS_VALUES, &command.weights, &copies[0]) ||
        !provide(graph, step, EP_BLOCKS_SCALES, &command.scales, &copies[1]) ||
        !provide(graph, step, EP_BLOCKS_ZEROS, &command.zero_points, &copies[2]))
        status = ep_no_memory();
    else if (lw_pack_weights(NULL, &command, sizeof command, to, step->packed_bytes, &error) != LW_OK)
        status = ep_fail(ORT_EP_FAIL, "%s: %s", step->name, error.message);
    for (int i = 0; i < 3; i++)
        free(copies[i]);
    return status;
}
