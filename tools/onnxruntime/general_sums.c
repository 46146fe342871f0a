/* A layer's exact sums, from commands with int32 results: a product matrix by matrix, in pieces too short to
 * overflow, and a convolution whole. */
#include "general.h"

#include <stdlib.h>

static const float zero = 0;

typedef struct job {
    const ep_tensors *tensors;
    const lw_context *context;
    const ep_step *step;
    ep_shape full;
    ep_view input_zeros, weights_zeros; /* With the full result's shape. */
    int64_t rows, columns; /* Of a product's matrices. A convolution's columns are its channels. */
    float *ones;
    int32_t *row_zeros, *column_zeros, *piece;
} job;

/* The schedule has no scratch for these commands, so the library allocates it. */
static lw_status execute(const job *self, const void *block, size_t bytes, lw_error *error) {
    lw_context context = *self->context;
    lw_info info;
    lw_status status = lw_query(&context, block, bytes, &info, error);
    if (status != LW_OK)
        return status;
    context.scratch_bytes = (size_t)info.scratch_bytes;
    context.scratch = malloc(context.scratch_bytes + 1);
    *error = (lw_error){"out of memory"};
    status = context.scratch ? lw_execute(&context, block, bytes, error) : LW_NO_MEMORY;
    free(context.scratch);
    return status;
}

static void gather(const ep_view *zeros, const uint8_t *first, int axis, int32_t *to) {
    for (int64_t i = 0; i < zeros->shape.sizes[axis]; i++)
        to[i] = (int32_t)ep_load(zeros->dtype, first + i * zeros->strides[axis]);
}

/* An operand as a stack of matrices with the result's batch axes. A vector gains the axis `missing`. */
static ep_view matrices_of(const job *self, const ep_operand *operand, bool transposed, int missing) {
    ep_view view = ep_view_of(self->tensors, operand->value);
    if (view.shape.rank == 1)
        ep_insert_view_axis(&view, missing);
    if (transposed)
        ep_move_view_axis(&view, 0, 1);
    ep_broadcast_view(&view, &self->full, 2);
    return view;
}

static OrtStatus *sum_matrix(const job *self, const ep_view *a, const ep_view *b, const int64_t *batch,
                             double *sums) {
    const ep_step *step = self->step;
    const int axes = self->full.rank - 2;
    const int64_t terms = b->shape.sizes[axes], most = EP_SAFE_TERMS;
    const bool packed = step->packed && terms <= most;
    const lw_tensor output = lw_dense(LW_INT32, self->piece, 2, (int64_t[]){self->rows, self->columns});
    gather(&self->input_zeros, ep_address(&self->input_zeros, batch, axes), axes, self->row_zeros);
    gather(&self->weights_zeros, ep_address(&self->weights_zeros, batch, axes), axes + 1, self->column_zeros);
    for (int64_t first = 0; first < terms; first += most) {
        const int64_t count = terms - first < most ? terms - first : most;
        const uint8_t *left = ep_address(a, batch, axes) + first * a->strides[axes + 1];
        const uint8_t *right = packed ? NULL : ep_address(b, batch, axes) + first * b->strides[axes];
        lw_tensor input = lw_strided(a->dtype, left, 2, (int64_t[]){self->rows, count}, a->strides + axes);
        lw_tensor weights =
            lw_strided(b->dtype, right, 2, (int64_t[]){count, self->columns}, b->strides + axes);
        lw_set_row_scales(&input, self->ones, self->row_zeros);
        lw_set_axis_scales(&weights, 1, self->ones, self->column_zeros);
        if (packed)
            lw_set_packed(&weights, step->packed, step->packed_bytes);
        const lw_gemm_command gemm = lw_make_gemm(&input, &weights, NULL, &output);
        lw_error error;
        if (execute(self, &gemm, sizeof gemm, &error) != LW_OK)
            return ep_fail(ORT_EP_FAIL, "%s: %s", step->name, error.message);
        for (int64_t i = 0; i < self->rows * self->columns; i++)
            sums[i] += self->piece[i];
    }
    return NULL;
}

static OrtStatus *sum_product(const job *self, double *sums) {
    const ep_step *step = self->step;
    const ep_view a = matrices_of(self, &step->a, step->transpose_a, 0),
                  b = matrices_of(self, &step->b, step->transpose_b, 1);
    int64_t batch[EP_MAX_RANK] = {0};
    do {
        EP_TRY(sum_matrix(self, &a, &b, batch, sums));
        sums += self->rows * self->columns;
    } while (ep_next_index(batch, self->full.sizes, self->full.rank - 2));
    return NULL;
}

static ep_operand unscaled(int value, int32_t zero_point) {
    return (ep_operand){
        value, NONE, NONE, .quantized = true, .fixed = true, .scale = 1, .zero_point = zero_point};
}

static OrtStatus *sum_convolution(const job *self, int channel_axis, double *sums) {
    const int32_t zero_point = (int32_t)ep_load(self->input_zeros.dtype, self->input_zeros.data);
    gather(&self->weights_zeros, self->weights_zeros.data, channel_axis, self->column_zeros);
    ep_step bare = *self->step;
    bare.a = unscaled(bare.a.value, zero_point);
    bare.b = unscaled(bare.b.value, 0);
    bare.b.scales = self->ones;
    bare.b.zero_points = self->column_zeros;
    bare.y = unscaled(bare.y.value, 0);
    bare.bias = NONE;
    bare.params = (lw_requant_params){0};
    const bool deep = ep_is_deep(&bare, &self->tensors->shapes[bare.b.value]);
    lw_error error = {"no command takes these sizes"};
    if (!deep && ep_fits_command(self->tensors, &bare)) {
        ep_command command;
        ep_view output = ep_dense_view(LW_INT32, self->piece, &self->full);
        ep_move_view_axis(&output, channel_axis, self->full.rank - 1);
        ep_describe(self->tensors, &bare, 0, &command);
        command.block.conv.output =
            lw_strided(LW_INT32, self->piece, (uint32_t)self->full.rank, output.shape.sizes, output.strides);
        if (execute(self, &command.block, command.bytes, &error) == LW_OK) {
            for (int64_t i = 0; i < self->rows * self->columns; i++)
                sums[i] = self->piece[i];
            return NULL;
        }
    }
    if ((bare.packed && !deep) || bare.kind == EP_TRANSPOSED_CONV)
        return ep_fail(ORT_EP_FAIL, "%s: %s", bare.name, error.message);
    ep_convolve(self->tensors, &bare, zero_point, self->column_zeros, sums);
    return NULL;
}

OrtStatus *ep_sum_layer(const ep_tensors *tensors, const lw_context *context, const ep_step *step,
                        double *sums) {
    job self = {tensors, context, .step = step};
    ep_full_result(step, tensors->shapes, &self.full);
    EP_TRY(ep_view_parameter(tensors, step, &step->a, step->a.zero_point_value, &zero, &self.full,
                             &self.input_zeros));
    EP_TRY(ep_view_parameter(tensors, step, &step->b, step->b.zero_point_value, &zero, &self.full,
                             &self.weights_zeros));
    if (ep_element_count(&tensors->shapes[step->a.value]) == 0)
        return NULL;
    const bool is_product = step->kind == EP_GEMM;
    const int channel_axis = step->window.first_axis == 2 ? 1 : self.full.rank - 1;
    self.columns = self.full.sizes[channel_axis];
    self.rows = is_product ? self.full.sizes[channel_axis - 1] : ep_element_count(&self.full) / self.columns;
    const size_t rows = is_product ? (size_t)self.rows : 0, columns = (size_t)self.columns;
    self.ones = calloc(rows + columns, sizeof *self.ones);
    self.row_zeros = calloc(rows + columns + (size_t)self.rows * columns, sizeof(int32_t));
    OrtStatus *status = NULL;
    if (self.ones && self.row_zeros) {
        self.column_zeros = self.row_zeros + rows;
        self.piece = self.column_zeros + columns;
        for (size_t i = 0; i < rows + columns; i++)
            self.ones[i] = 1;
        status = is_product ? sum_product(&self, sums) : sum_convolution(&self, channel_axis, sums);
    } else {
        status = ep_no_memory();
    }
    free(self.ones);
    free(self.row_zeros);
    return status;
}
