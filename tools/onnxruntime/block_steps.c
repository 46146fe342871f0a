/* Products with block-quantized weights, and lookups of their rows. */
#include "block_steps.h"
#include "loops.h"

#include <math.h>

const ep_blocks *ep_blocks_of(const ep_step *step) {
    return step->type == &ep_block_product_type || step->type == &ep_split_product_type ||
                   step->type == &ep_block_lookup_type
               ? step->detail
               : NULL;
}

static OrtStatus *infer_product(const ep_tensors *tensors, const ep_step *step, ep_shape *shapes) {
    const ep_block_form *form = &ep_blocks_of(step)->form;
    ep_shape *result = &shapes[step->values.at[EP_BLOCKS_RESULT]];
    ep_copy_shape(result, ep_shape_at(tensors, step, EP_BLOCKS_INPUT));
    if (!result->rank || result->sizes[result->rank - 1] != form->k)
        return ep_fail(ORT_INVALID_ARGUMENT, "%s: the input has %lld columns, but the weights take %lld",
                       step->name, (long long)(result->rank ? result->sizes[result->rank - 1] : 0),
                       (long long)form->k);
    result->sizes[result->rank - 1] = form->n;
    if (ep_has_entry(step, EP_BLOCKS_BIAS) &&
        ep_element_count(ep_shape_at(tensors, step, EP_BLOCKS_BIAS)) != form->n)
        return ep_fail(ORT_INVALID_ARGUMENT, "%s: the bias does not have %lld elements", step->name,
                       (long long)form->n);
    return NULL;
}

static bool describe_product(const ep_tensors *tensors, const ep_step *step, ep_command *command) {
    lw_block_gemm_command block = ep_describe_blocks(step);
    block.input = ep_tensor_at(tensors, step, EP_BLOCKS_INPUT);
    block.output = ep_tensor_at(tensors, step, EP_BLOCKS_RESULT);
    block.function = step->function;
    if (ep_has_entry(step, EP_BLOCKS_BIAS))
        ep_reshaped_at(tensors, step, EP_BLOCKS_BIAS, &(ep_shape){1, {ep_blocks_of(step)->form.n}},
                       &block.bias);
    EP_SET_COMMAND(command, block);
    return true;
}

const ep_step_type ep_block_product_type = {.infer = infer_product, .describe = describe_product};

/* The library rounds each block of a row to 8 bits. What that loses becomes one more row of the product, and
 * so on; each such term gains 8 bits. The rows go through two temporaries, a batch at a time. */

enum { BATCH_FLOATS = 1 << 18, LEAST_BATCH = 16 };

static int64_t row_count(const ep_tensors *tensors, const ep_step *step) {
    return ep_element_count(ep_shape_at(tensors, step, EP_BLOCKS_INPUT)) / ep_blocks_of(step)->form.k;
}

static OrtStatus *infer_split(const ep_tensors *tensors, const ep_step *step, ep_shape *shapes) {
    const ep_blocks *blocks = ep_blocks_of(step);
    EP_TRY(infer_product(tensors, step, shapes));
    const int64_t rows = row_count(tensors, step),
                  most = LEAST_BATCH + BATCH_FLOATS / (blocks->terms * (blocks->form.n + blocks->form.k)),
                  batches = rows / most + 1, batch = (rows + batches - 1) / batches;
    shapes[step->values.at[EP_BLOCKS_TERMS]] = (ep_shape){2, {batch * blocks->terms, blocks->form.k}};
    shapes[step->values.at[EP_BLOCKS_SUMS]] = (ep_shape){2, {batch * blocks->terms, blocks->form.n}};
    return NULL;
}

static bool describe_split(const ep_tensors *tensors, const ep_step *step, ep_command *command) {
    lw_block_gemm_command block = ep_describe_blocks(step);
    block.input = ep_tensor_at(tensors, step, EP_BLOCKS_TERMS);
    block.output = ep_tensor_at(tensors, step, EP_BLOCKS_SUMS);
    EP_SET_COMMAND(command, block);
    return true;
}

typedef struct batch {
    const ep_blocks *blocks;
    const float *input, *bias;
    float *terms, *sums, *result;
} batch;

/* What is left of a block after the rounding of docs/reference/blocks.md. */
EP_INLINE void find_rest(const float *x, int64_t count, float *restrict rest) {
    int32_t most = 0; /* Magnitudes order as their bits do. */
    for (int64_t i = 0; i < count; i++) {
        int32_t bits;
        memcpy(&bits, &x[i], sizeof bits);
        most = (bits & INT32_MAX) > most ? bits & INT32_MAX : most;
    }
    float reach;
    memcpy(&reach, &most, sizeof reach);
    const float scale = reach / 127, inverse = reach < 0x1p-100F ? 0 : 127 / reach;
    for (int64_t i = 0; i < count; i++)
        rest[i] = (float)((double)x[i] - (double)(x[i] * inverse + 0x1.8p23F - 0x1.8p23F) * scale);
}

EP_WIDE static bool split_rows(const void *job, int64_t first, int64_t end) {
    const batch *self = job;
    const ep_blocks *blocks = self->blocks;
    const int64_t k = blocks->form.k, length = ep_block_length(&blocks->form);
    for (int64_t row = first; row < end; row++) {
        const float *x = self->input + row * k;
        float *term = self->terms + row * blocks->terms * k;
        if (!blocks->order)
            memcpy(term, x, (size_t)k * sizeof *x);
        for (int64_t i = 0; blocks->order && i < k; i++)
            term[i] = x[blocks->order[i]];
        for (int i = 1; i < blocks->terms; i++, term += k)
            for (int64_t at = 0; at < k; at += length)
                find_rest(term + at, k - at < length ? k - at : length, term + k + at);
    }
    return true;
}

/* From the smallest term to the largest, and then the bias. */
EP_WIDE static bool add_terms(const void *job, int64_t first, int64_t end) {
    const batch *self = job;
    const int64_t n = self->blocks->form.n, terms = self->blocks->terms;
    for (int64_t row = first; row < end; row++) {
        float *restrict result = self->result + row * n;
        memcpy(result, self->sums + (row * terms + terms - 1) * n, (size_t)n * sizeof *result);
        for (int64_t term = terms - 2; term >= (self->bias ? -1 : 0); term--) {
            const float *addend = term < 0 ? self->bias : self->sums + (row * terms + term) * n;
            for (int64_t i = 0; i < n; i++)
                result[i] += addend[i];
        }
    }
    return true;
}

/* The last batch may be shorter. The command then also multiplies rows that are left from the one before. */
static OrtStatus *run_split(const ep_tensors *tensors, const ep_step *step, const lw_instruction_call *call) {
    const ep_blocks *blocks = ep_blocks_of(step);
    const int64_t rows = row_count(tensors, step), k = blocks->form.k, n = blocks->form.n,
                  most = ep_shape_at(tensors, step, EP_BLOCKS_TERMS)->sizes[0] / blocks->terms;
    for (int64_t first = 0; first < rows; first += most) {
        const int64_t count = rows - first < most ? rows - first : most;
        const batch self = {blocks,
                            (const float *)ep_data_at(tensors, step, EP_BLOCKS_INPUT) + first * k,
                            ep_data_at(tensors, step, EP_BLOCKS_BIAS),
                            ep_data_at(tensors, step, EP_BLOCKS_TERMS),
                            ep_data_at(tensors, step, EP_BLOCKS_SUMS),
                            (float *)ep_data_at(tensors, step, EP_BLOCKS_RESULT) + first * n};
        EP_TRY(ep_share(call->context, count * k, count, split_rows, &self));
        EP_TRY(ep_run_prepared(step, call));
        EP_TRY(ep_share(call->context, count * n, count, add_terms, &self));
    }
    return NULL;
}

const ep_step_type ep_split_product_type = {
    .infer = infer_split, .describe = describe_split, .run = run_split, .always_runs = true};

static OrtStatus *infer_lookup(const ep_tensors *tensors, const ep_step *step, ep_shape *shapes) {
    ep_shape *result = &shapes[step->values.at[EP_BLOCKS_RESULT]];
    *result = *ep_shape_at(tensors, step, EP_BLOCKS_INPUT);
    if (result->rank == EP_MAX_RANK)
        return ep_fail(ORT_INVALID_ARGUMENT, "%s: the result has more than %d axes", step->name, EP_MAX_RANK);
    result->sizes[result->rank++] = ep_blocks_of(step)->form.k;
    return NULL;
}

static bool describe_lookup(const ep_tensors *tensors, const ep_step *step, ep_command *command) {
    const lw_block_gemm_command product = ep_describe_blocks(step);
    const int64_t count = ep_element_count(ep_shape_at(tensors, step, EP_BLOCKS_INPUT));
    lw_tensor indices, rows;
    ep_reshaped_at(tensors, step, EP_BLOCKS_INPUT, &(ep_shape){1, {count}}, &indices);
    ep_reshaped_at(tensors, step, EP_BLOCKS_RESULT, &(ep_shape){2, {count, ep_blocks_of(step)->form.k}},
                   &rows);
    lw_block_lookup_command block = lw_make_block_lookup(product.format, &indices, &product.weights, &rows);
    block.block_length = product.block_length;
    EP_SET_COMMAND(command, block);
    return true;
}

const ep_step_type ep_block_lookup_type = {.infer = infer_lookup, .describe = describe_lookup};
