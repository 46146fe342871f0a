/* Lowers GEMM, CONV and POOL. */
#include "dispatch/layer/im2col.h"
#include "dispatch/routines/operand.h"

enum { BATCH = 1, Y, X, CHANNEL };

/* These bounds keep every position and sum within int32. */
enum { MOST_STEPS = 1 << 12, MOST_K = 1 << 15 };

/* A convolution gathers up to this many rows and bytes. The count suits tiles of two rows and of three. */
enum { BLOCK_ROWS = 48, BLOCK_BYTES = 4 << 10 };

typedef struct sliding {
    uint32_t stride[3], dilation[3], pad_before[3], pad_after[3];
} sliding;

/* [batch, x, channel] becomes [batch, 1, x, channel]. */
static bool open_image(const lw_lowering *lowering, size_t offset, unsigned options, lw_plain *image) {
    if (!lw_open_plain(lowering, offset, options | LW_PLAIN_IMAGE, image) || image->dtype != LW_INT8)
        return false;
    if (image->rank == 3) {
        image->sizes[BATCH] = image->sizes[Y], image->strides[BATCH] = image->strides[Y];
        image->sizes[Y] = 1, image->strides[Y] = 0;
    }
    return image->rank <= 4;
}

static bool has_dense_channels(const lw_plain *tensor) {
    return tensor->sizes[CHANNEL] == 1 || tensor->strides[CHANNEL] == 1;
}

/* Counts the rows of a tensor whose last axis is dense, if one stride leads through them. Otherwise gives 0.
 */
static int32_t count_rows(const lw_plain *tensor, int32_t *stride) {
    lw_loops loops;
    lw_merge_loops(&loops, &tensor, 1, CHANNEL);
    *stride = loops.count ? loops.strides[0][0] : tensor->sizes[CHANNEL];
    return loops.count <= 1 && *stride && has_dense_channels(tensor) ? loops.sizes[0] : 0;
}

static bool take_axis(lw_window_axis *axis, const sliding *given, unsigned entry) {
    const uint32_t stride = given->stride[entry], dilation = given->dilation[entry];
    if ((stride | dilation | given->pad_before[entry] | (uint32_t)axis->kernel) >= MOST_STEPS ||
        axis->out >= MOST_STEPS << 4)
        return false;
    axis->stride = stride && axis->out > 1 ? (int32_t)stride : 1;
    axis->dilation = dilation && axis->kernel > 1 ? (int32_t)dilation : 1;
    axis->pad = (int32_t)given->pad_before[entry];
    /* With taps no further apart than the image is long, only the first and last windows can miss it. */
    return axis->pad <= (axis->kernel - 1) * axis->dilation && axis->dilation <= axis->in &&
           (axis->out - 1) * axis->stride - axis->pad < axis->in &&
           (int64_t)(axis->stride + axis->dilation) * (axis->step < 0 ? -axis->step : axis->step) < 1 << 30;
}

/* Both kernel sizes are set. An image that is one column becomes one line, if `may_turn`. */
static bool take_windows(lw_window_args *args, const lw_plain *input, const lw_plain *output,
                         const sliding *given, bool may_turn) {
    lw_window_axis *const axes[] = {&args->y, &args->x};
    for (unsigned i = 0; i < 2; i++) {
        lw_window_axis *axis = axes[i];
        *axis = (lw_window_axis){input->sizes[Y + i],  output->sizes[Y + i], axis->kernel, 1, 1, 0,
                                 input->strides[Y + i]};
        if (i + input->rank >= 4 && !take_axis(axis, given, i + input->rank - 4))
            return false;
    }
    if (may_turn && args->x.in == 1 && args->x.out == 1 && args->x.kernel == 1) {
        const lw_window_axis single = args->x;
        args->x = args->y;
        args->y = single;
    }
    args->batches = input->sizes[BATCH];
    args->batch_step = input->strides[BATCH];
    args->dense.rows = count_rows(output, &args->dense.output_stride);
    return args->dense.rows && has_dense_channels(input);
}

static void take_ends(lw_dense_args *args, const lw_plain *input, const lw_plain *output,
                      const lw_requant_params *params) {
    int32_t bounds[2];
    lw_find_bounds(params, output, bounds);
    args->at.input = input->data;
    args->at.output = output->data;
    args->columns = output->sizes[CHANNEL];
    args->input_zero = input->zero_point;
    args->zero_point = output->zero_point;
    args->low = bounds[0];
    args->high = bounds[1];
}

bool lw_lower_pool(lw_lowering *lowering) {
    struct {
        lw_requant_params params;
        uint32_t function, window[3];
        sliding steps;
    } given;
    lw_window_args *args = &lowering->args.window;
    lw_plain input, output;
    if (!lw_read_rest(lowering, offsetof(lw_pool_command, params), &given, sizeof given) ||
        !open_image(lowering, offsetof(lw_pool_command, input), 0, &input) ||
        !open_image(lowering, offsetof(lw_pool_command, output), LW_PLAIN_OUTPUT, &output))
        return false;
    const bool averages =
        given.function == LW_POOL_AVERAGE && given.params.requant == LW_REQUANT_DOUBLE_ROUND;
    const uint32_t down = input.rank == 4 ? given.window[0] : 1, across = given.window[input.rank - 3];
    args->y.kernel = down ? (int32_t)down : input.sizes[Y];
    args->x.kernel = across ? (int32_t)across : input.sizes[X];
    if ((!averages && given.function != LW_POOL_MAX) ||
        !take_windows(args, &input, &output, &given.steps, true))
        return false;
    take_ends(&args->dense, &input, &output, &given.params);
    const bool is_long = averages && args->y.kernel * args->x.kernel > LW_HELIUM_AVERAGE_TAPS;
    const lw_routine_kind kind = averages ? LW_ROUTINE_AVERAGE_POOL : LW_ROUTINE_MAX_POOL;
    lw_choose_routine(lowering, kind, is_long ? LW_TIER_DSP : LW_TIER_HELIUM);
    if (lowering->tier == LW_TIER_DSP && args->dense.columns < LW_DSP_CHANNELS)
        lw_choose_routine(lowering, kind, LW_TIER_SCALAR);
    return true;
}

/* The weights' axes are [column, y, x, channel] from BATCH on. */
typedef struct layer {
    lw_plain weights, bias, multipliers;
    int32_t columns;
} layer;

static int32_t word_at(const lw_plain *tensor, ptrdiff_t row, ptrdiff_t column) {
    return lw_load_i32(tensor->data + row * tensor->strides[X] + column * tensor->strides[CHANNEL]);
}

/* False if a sum could pass int32 once its bias is added. */
static bool survey_columns(const layer *own, lw_dense_args *args) {
    const int32_t most_bias = INT32_MAX - args->k * 255 * 128;
    for (int32_t n = 0; n < own->multipliers.sizes[X]; n++) {
        const int32_t multiplier = word_at(&own->multipliers, n, 0);
        args->raises |= multiplier && (multiplier < 1 << 30 || word_at(&own->multipliers, n, 1) >= 0);
    }
    for (int32_t n = 0; own->bias.dtype && n < own->columns; n++)
        if (word_at(&own->bias, 0, n) > most_bias || word_at(&own->bias, 0, n) < -most_bias)
            return false;
    return true;
}

/* A multiplier of 0 becomes 2^-33, which gives 0 too. */
static void write_pair(const lw_lowering *lowering, int32_t multiplier, int32_t exponent, int32_t *pair) {
    const bool is_plain = lowering->tier == LW_TIER_SCALAR || lowering->args.dense.raises;
    if (!multiplier && !is_plain)
        multiplier = 1 << 30, exponent = -32;
    pair[0] = multiplier;
    pair[1] = exponent;
    if (lowering->tier == LW_TIER_HELIUM) {
        pair[1] = exponent < 0 ? exponent & ~0xff00 : exponent << 8;
    } else if (!is_plain) {
        pair[0] = (int32_t)(2 * (uint32_t)multiplier);
        pair[1] = -exponent - 1;
    }
}

static void write_columns(lw_lowering *lowering, const layer *own) {
    lw_dense_args *args = &lowering->args.dense;
    const size_t n = (size_t)own->columns, padded = n + (args->columns % 4 ? 3 : 0);
    const size_t pairs = own->multipliers.sizes[X] == 1 ? 8 : padded;
    int32_t *offsets = lw_add_constants(lowering, 4 * padded),
            *scales = lw_add_constants(lowering, 8 * pairs);
    args->scale_step = own->multipliers.sizes[X] == 1 ? 0 : 8;
    args->at.offsets = offsets;
    args->at.scales = scales;
    if (!scales)
        return;
    memset(offsets, 0, 4 * padded);
    if (lowering->tier == LW_TIER_HELIUM && lowering->kind != LW_ROUTINE_DEPTHWISE) {
        const lw_byte_rows columns = {(const uint8_t *)args->at.second, args->k, n, (size_t)args->k, 0x80};
        lw_sum_bytes(lowering->tiers, &columns, true, offsets);
    }
    for (size_t i = 0; i < n; i++)
        offsets[i] =
            (own->bias.dtype ? word_at(&own->bias, 0, (ptrdiff_t)i) : 0) - offsets[i] * args->input_zero;
    for (size_t i = 0; i < pairs; i++) {
        const ptrdiff_t row = i < n ? (ptrdiff_t)i : 0;
        write_pair(lowering, word_at(&own->multipliers, row, 0), word_at(&own->multipliers, row, 1),
                   scales + 2 * i);
    }
}

/* Weights stay where they are if they lie as the routine reads them, and are otherwise copied. */
static bool place_weights(lw_lowering *lowering, const layer *own) {
    const lw_plain *weights = &own->weights;
    const int32_t *sizes = weights->sizes;
    const int32_t unit = lowering->kind == LW_ROUTINE_DEPTHWISE ? own->columns : 1;
    const int32_t wanted[] = {0, lowering->kind == LW_ROUTINE_DEPTHWISE ? 1 : lowering->args.dense.k,
                              sizes[X] * sizes[CHANNEL] * unit, sizes[CHANNEL] * unit, 1};
    bool lies_right = true;
    for (unsigned axis = BATCH; axis <= CHANNEL; axis++)
        lies_right = lies_right && (sizes[axis] == 1 || weights->strides[axis] == wanted[axis]);
    lowering->second_bytes = (size_t)weights->elements;
    lowering->args.at.second = weights->data;
    if (lies_right)
        return true;
    int8_t *copy = lw_add_constants(lowering, lowering->second_bytes);
    lowering->args.at.second = copy;
    for (int32_t i = 0; copy && i < weights->elements; i++) {
        ptrdiff_t from = 0, to = 0;
        for (int32_t axis = CHANNEL, rest = i; axis >= BATCH; rest /= sizes[axis--]) {
            from += (ptrdiff_t)(rest % sizes[axis]) * weights->strides[axis];
            to += (ptrdiff_t)(rest % sizes[axis]) * wanted[axis];
        }
        copy[to] = weights->data[from];
    }
    return copy || !lowering->constants;
}

/* `dsp` widens two rows at a time, if they fit beside `other_bytes`. */
static void plan_widening(lw_lowering *lowering, int32_t other_bytes) {
    lw_dense_args *args = &lowering->args.dense;
    const int32_t bytes = 4 * ((args->k + 3) & ~3);
    if (lowering->tier == LW_TIER_DSP && args->rows > 1 && args->columns > 1 && args->k > 4 &&
        !args->raises && bytes + other_bytes <= LW_ROUTINE_SCRATCH)
        lowering->scratch_bytes = (size_t)(args->widened_bytes = bytes);
}

static void plan_gathering(lw_lowering *lowering) {
    lw_window_args *args = &lowering->args.window;
    const int32_t k = args->dense.k, padding = (args->x.kernel * args->group_channels + 3) & ~3;
    lw_choose_routine(lowering, LW_ROUTINE_CONV, LW_TIER_HELIUM);
    plan_widening(lowering, padding + 2 * k);
    const int32_t used = args->dense.widened_bytes + padding;
    int32_t tile = lowering->tier == LW_TIER_HELIUM ? 3 : args->dense.widened_bytes ? 2 : 1;
    while (tile > 1 && used + tile * k > LW_ROUTINE_SCRATCH)
        tile--;
    int32_t rows = (BLOCK_BYTES - used) / k / tile * tile;
    rows = rows < tile ? tile : rows > BLOCK_ROWS ? BLOCK_ROWS : rows;
    args->dense.rows = rows < args->dense.rows ? rows : args->dense.rows;
    args->dense.input_stride = k;
    lowering->scratch_bytes = (size_t)(used + args->dense.rows * k + 3) & ~(size_t)3;
}

/* Whether the windows are rows of the input as it lies. Sets their stride. */
static bool find_rows(lw_window_args *args, const lw_plain *input) {
    const lw_window_axis *y = &args->y, *x = &args->x;
    if (args->groups > 1 || y->kernel > 1 || y->pad || x->pad ||
        (x->out - 1) * x->stride + (x->kernel - 1) * x->dilation >= x->in ||
        (x->kernel > 1 && x->dilation * x->step != args->group_channels))
        return false;
    const lw_plain starts = {.sizes = {1, args->batches, y->out, x->out, input->sizes[CHANNEL]},
                             .strides = {0, args->batch_step, y->stride * y->step, x->stride * x->step, 1}};
    return count_rows(&starts, &args->dense.input_stride);
}

static bool plan_conv(lw_lowering *lowering, const layer *own, const lw_plain *input, const lw_plain *output,
                      const sliding *steps) {
    lw_window_args *args = &lowering->args.window;
    const int32_t channels = own->columns;
    args->y.kernel = own->weights.sizes[Y];
    args->x.kernel = own->weights.sizes[X];
    args->group_channels = own->weights.sizes[CHANNEL];
    args->groups = input->sizes[CHANNEL] / args->group_channels;
    const bool is_depthwise = args->groups == channels && args->group_channels == 1 &&
                              channels >= LW_DSP_CHANNELS && !args->dense.raises;
    const bool may_turn = !is_depthwise || (input->strides[Y] == channels && steps->dilation[0] <= 1);
    if (!take_windows(args, input, output, steps, may_turn))
        return false;
    if (is_depthwise && (args->x.kernel == 1 || args->x.dilation * args->x.step == channels)) {
        lw_choose_routine(lowering, LW_ROUTINE_DEPTHWISE,
                          channels < LW_HELIUM_CHANNELS ? LW_TIER_DSP : LW_TIER_HELIUM);
    } else if (find_rows(args, input)) {
        lw_choose_routine(lowering, LW_ROUTINE_DENSE, LW_TIER_HELIUM);
        plan_widening(lowering, 0);
    } else {
        args->dense.columns /= args->groups;
        plan_gathering(lowering);
    }
    return true;
}

static bool plan_gemm(lw_lowering *lowering, const lw_plain *input, const lw_plain *output) {
    lw_dense_args *args = &lowering->args.dense;
    args->rows = count_rows(input, &args->input_stride);
    lw_choose_routine(lowering, LW_ROUTINE_DENSE, LW_TIER_HELIUM);
    plan_widening(lowering, 0);
    return args->rows && count_rows(output, &args->output_stride);
}

static bool open_matrix(const lw_lowering *lowering, size_t offset, unsigned options, lw_plain *matrix) {
    return lw_open_plain(lowering, offset, options, matrix) && matrix->dtype == LW_INT8;
}

static bool open_constants(const lw_lowering *lowering, bool is_conv, layer *own) {
    lw_plain *weights = &own->weights;
    if (!(is_conv ? open_image : open_matrix)(lowering, offsetof(lw_gemm_command, weights), LW_PLAIN_WEIGHTS,
                                              weights) ||
        !lw_open_plain(lowering, offsetof(lw_gemm_command, bias), 0, &own->bias) ||
        !lw_open_plain(lowering, offsetof(lw_gemm_command, multipliers), 0, &own->multipliers))
        return false;
    if (!is_conv) { /* From [K, N]. */
        weights->sizes[BATCH] = weights->sizes[CHANNEL], weights->strides[BATCH] = weights->strides[CHANNEL];
        weights->sizes[CHANNEL] = weights->sizes[X], weights->strides[CHANNEL] = weights->strides[X];
        weights->sizes[X] = 1;
    }
    own->columns = weights->sizes[BATCH];
    return (is_conv || weights->rank == 2) && weights->is_constant && own->multipliers.dtype == LW_INT32 &&
           own->multipliers.is_constant &&
           (!own->bias.dtype || (own->bias.dtype == LW_INT32 && own->bias.is_constant));
}

bool lw_lower_layer(lw_lowering *lowering, bool is_conv) {
    struct {
        lw_requant_params params;
        uint32_t groups;
        sliding steps;
    } given;
    lw_dense_args *args = &lowering->args.dense;
    bool (*const open)(const lw_lowering *, size_t, unsigned, lw_plain *) =
        is_conv ? open_image : open_matrix;
    lw_plain input, output;
    layer own;
    if (!lw_read_rest(lowering, offsetof(lw_gemm_command, requant), &given,
                      is_conv ? sizeof given : sizeof given.params) ||
        given.params.requant != LW_REQUANT_DOUBLE_ROUND ||
        !open(lowering, offsetof(lw_gemm_command, input), 0, &input) ||
        !open(lowering, offsetof(lw_gemm_command, output), LW_PLAIN_OUTPUT, &output) ||
        !open_constants(lowering, is_conv, &own))
        return false;
    take_ends(args, &input, &output, &given.params);
    args->k = own.weights.elements / own.columns;
    if (args->k > MOST_K || (lowering->bus && !survey_columns(&own, args)) ||
        !(is_conv ? plan_conv(lowering, &own, &input, &output, &given.steps)
                  : plan_gemm(lowering, &input, &output)) ||
        !place_weights(lowering, &own))
        return false;
    write_columns(lowering, &own);
    return true;
}
