/* Lowers GEMM, CONV, TRANSPOSED_CONV and POOL. */
#include "dispatch/routines/columns.h"
#include "kernels/int16_layer.h"

enum { BATCH = 1, Y, X, CHANNEL };

/* These bounds keep every position and sum within int32. */
enum { MOST_STEPS = 1 << 12, MOST_WIDE_TAPS = 1 << 15 };

/* A convolution gathers up to this many rows and bytes. The count suits tiles of two rows and of three. */
enum { BLOCK_ROWS = 48, BLOCK_BYTES = 4 << 10 };

enum { MOST_SPREAD = 8 }; /* Outputs for each input channel of a depthwise routine. */

typedef struct sliding {
    uint32_t stride[3], dilation[3], pad_before[3], pad_after[3];
} sliding;

/* [batch, x, channel] becomes [batch, 1, x, channel]. */
static bool open_image(const lw_lowering *lowering, size_t offset, unsigned options, lw_plain *image) {
    if (!lw_open_plain(lowering, offset, options | LW_PLAIN_IMAGE, image) || !lw_is_signed_narrow(image))
        return false;
    if (image->rank == 3) {
        image->sizes[BATCH] = image->sizes[Y], image->strides[BATCH] = image->strides[Y];
        image->sizes[Y] = 1, image->strides[Y] = 0;
    }
    return image->rank <= 4;
}

static bool has_dense_channels(const lw_plain *tensor) {
    return tensor->sizes[CHANNEL] == 1 || tensor->strides[CHANNEL] == (int32_t)tensor->element_bytes;
}

/* Counts the rows of a tensor whose last axis is dense, if one stride leads through them. Otherwise gives 0.
 */
static int32_t count_rows(const lw_plain *tensor, int32_t *stride) {
    lw_loops loops;
    lw_merge_loops(&loops, &tensor, 1, CHANNEL);
    *stride = loops.count ? loops.strides[0][0] : tensor->sizes[CHANNEL] * (int32_t)tensor->element_bytes;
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
    args->input_shift = input->dtype == LW_INT16;
    args->output_shift = output->dtype == LW_INT16;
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
    const int32_t taps = args->y.kernel * args->x.kernel, is_wide = args->dense.input_shift;
    const bool is_long = averages && taps > LW_HELIUM_AVERAGE_TAPS >> is_wide;
    const lw_routine_kind kind = (is_wide ? LW_ROUTINE_WIDE_MAX_POOL : LW_ROUTINE_MAX_POOL) + averages;
    lw_choose_routine(lowering, kind, is_long ? LW_TIER_DSP : LW_TIER_HELIUM);
    if (lowering->tier == LW_TIER_DSP && args->dense.columns < LW_DSP_CHANNELS)
        lw_choose_routine(lowering, kind, LW_TIER_SCALAR);
    return !is_wide || taps <= MOST_WIDE_TAPS;
}

/* The weights' axes are [column, y, x, channel] from BATCH on. */
typedef struct layer {
    lw_plain input, output, weights, bias, multipliers;
    int32_t columns;
} layer;

/* `kind` is one of those for int8, whose wide ones stand in the same order. */
static void choose_layer(lw_lowering *lowering, lw_routine_kind kind, lw_tier most) {
    const bool is_wide = lowering->args.dense.output_shift;
    lw_choose_routine(lowering, is_wide ? LW_ROUTINE_WIDE_DENSE + kind : kind, most);
    lowering->scratch_bytes = (size_t)(lowering->args.dense.widened_bytes = is_wide ? 4 * LW_WIDE_SUMS : 0);
}

static bool is_depthwise_kind(lw_routine_kind kind) {
    return kind == LW_ROUTINE_DEPTHWISE || kind == LW_ROUTINE_WIDE_DEPTHWISE;
}

/* Weights stay where they are if they lie as the routine reads them, and are otherwise copied. */
static bool place_weights(lw_lowering *lowering, const layer *own) {
    const lw_plain *weights = &own->weights;
    const int32_t *sizes = weights->sizes;
    const int32_t unit = is_depthwise_kind(lowering->kind) ? own->columns : 1;
    const int32_t wanted[] = {0, is_depthwise_kind(lowering->kind) ? 1 : lowering->args.dense.k,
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
        !args->raises && !args->output_shift && bytes + other_bytes <= LW_ROUTINE_SCRATCH)
        lowering->scratch_bytes = (size_t)(args->widened_bytes = bytes);
}

static void plan_gathering(lw_lowering *lowering, bool may_widen) {
    lw_window_args *args = &lowering->args.window;
    const int32_t shift = args->dense.input_shift, k = args->dense.k << shift;
    const int32_t padding = (((args->x.kernel * args->group_channels) << shift) + 3) & ~3;
    if (may_widen)
        plan_widening(lowering, padding + 2 * k);
    const int32_t used = args->dense.widened_bytes + padding;
    int32_t tile = lowering->tier == LW_TIER_HELIUM && !shift ? 3 : args->dense.widened_bytes ? 2 : 1;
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
        (x->kernel > 1 && x->dilation * x->step != args->group_channels << args->dense.input_shift))
        return false;
    const lw_plain starts = {.sizes = {1, args->batches, y->out, x->out, input->sizes[CHANNEL]},
                             .strides = {0, args->batch_step, y->stride * y->step, x->stride * x->step,
                                         (int32_t)input->element_bytes},
                             .element_bytes = input->element_bytes};
    return count_rows(&starts, &args->dense.input_stride);
}

/* With one input channel, or many outputs for each, a convolution of each group does better. */
static bool suits_depthwise(const lw_window_args *args) {
    const lw_dense_args *dense = &args->dense;
    return args->group_channels == 1 && args->groups > 1 && dense->columns <= MOST_SPREAD * args->groups &&
           dense->input_shift == dense->output_shift && (!dense->input_shift || dense->k <= LW_INT16_STRETCH);
}

/* False if a window would have to be spread, and does not fit the scratch. */
static bool plan_depthwise(lw_lowering *lowering) {
    lw_window_args *args = &lowering->args.window;
    const int32_t channels = args->dense.columns, shift = args->dense.input_shift;
    const int64_t window = (int64_t)args->dense.k * channels << shift;
    const lw_tier most = shift || channels >= LW_HELIUM_CHANNELS ? LW_TIER_HELIUM : LW_TIER_DSP;
    choose_layer(lowering, LW_ROUTINE_DEPTHWISE,
                 !shift && (channels < LW_DSP_CHANNELS || args->dense.raises) ? LW_TIER_SCALAR : most);
    if (channels == args->groups && (shift || lowering->tier == LW_TIER_SCALAR || args->x.kernel == 1 ||
                                     args->x.dilation * args->x.step == channels))
        return true;
    if (window > LW_ROUTINE_SCRATCH - args->dense.widened_bytes - 4)
        return false;
    const int64_t line = window * args->x.out;
    args->spread_bytes = (int32_t)(line < BLOCK_BYTES ? line : window > BLOCK_BYTES ? window : BLOCK_BYTES);
    lowering->scratch_bytes += ((size_t)args->spread_bytes + 6) & ~(size_t)3;
    return true;
}

static bool plan_conv(lw_lowering *lowering, const layer *own, const sliding *steps) {
    const lw_plain *input = &own->input, *output = &own->output;
    lw_window_args *args = &lowering->args.window;
    const int32_t channels = own->columns;
    args->y.kernel = own->weights.sizes[Y];
    args->x.kernel = own->weights.sizes[X];
    args->group_channels = own->weights.sizes[CHANNEL];
    args->groups = input->sizes[CHANNEL] / args->group_channels;
    const bool is_wide = args->dense.output_shift, is_depthwise = suits_depthwise(args);
    const bool may_turn =
        !is_depthwise || is_wide || (input->strides[Y] == channels && steps->dilation[0] <= 1);
    if (!take_windows(args, input, output, steps, may_turn))
        return false;
    if (is_depthwise && plan_depthwise(lowering)) {
        return true;
    }
    if (find_rows(args, input)) {
        choose_layer(lowering, LW_ROUTINE_DENSE, LW_TIER_HELIUM);
        plan_widening(lowering, 0);
    } else {
        args->dense.columns /= args->groups;
        choose_layer(lowering, LW_ROUTINE_CONV, LW_TIER_HELIUM);
        plan_gathering(lowering, true);
    }
    return true;
}

static bool plan_gemm(lw_lowering *lowering, const layer *own) {
    lw_dense_args *args = &lowering->args.dense;
    args->rows = count_rows(&own->input, &args->input_stride);
    choose_layer(lowering, LW_ROUTINE_DENSE, LW_TIER_HELIUM);
    plan_widening(lowering, 0);
    return args->rows && count_rows(&own->output, &args->output_stride);
}

static bool open_matrix(const lw_lowering *lowering, size_t offset, unsigned options, lw_plain *matrix) {
    return lw_open_plain(lowering, offset, options, matrix) && lw_is_signed_narrow(matrix);
}

/* Opens the tensors, and sets all that does not depend on the windows. */
static bool open_layer(lw_lowering *lowering, bool is_conv, const lw_requant_params *params, layer *own) {
    bool (*const open)(const lw_lowering *, size_t, unsigned, lw_plain *) =
        is_conv ? open_image : open_matrix;
    lw_dense_args *args = &lowering->args.dense;
    lw_plain *weights = &own->weights;
    if (!params->requant || !open(lowering, offsetof(lw_gemm_command, input), 0, &own->input) ||
        !open(lowering, offsetof(lw_gemm_command, output), LW_PLAIN_OUTPUT, &own->output) ||
        !open(lowering, offsetof(lw_gemm_command, weights), LW_PLAIN_WEIGHTS, weights) ||
        !lw_open_bias(lowering, offsetof(lw_gemm_command, bias), &own->bias) ||
        !lw_open_plain(lowering, offsetof(lw_gemm_command, multipliers), LW_PLAIN_UNALIGNED,
                       &own->multipliers) ||
        own->multipliers.dtype != LW_INT32 || !own->multipliers.is_constant || weights->dtype != LW_INT8 ||
        !weights->is_constant || (!is_conv && weights->rank != 2))
        return false;
    if (!is_conv) { /* From [K, N]. */
        weights->sizes[BATCH] = weights->sizes[CHANNEL], weights->strides[BATCH] = weights->strides[CHANNEL];
        weights->sizes[CHANNEL] = weights->sizes[X], weights->strides[CHANNEL] = weights->strides[X];
        weights->sizes[X] = 1;
    }
    own->columns = weights->sizes[BATCH];
    take_ends(args, &own->input, &own->output, params);
    args->k = weights->elements / own->columns;
    args->rounds_once = params->requant == LW_REQUANT_SINGLE_ROUND;
    lw_survey_multipliers(&own->multipliers, args);
    return (args->output_shift || !(args->input_shift || args->rounds_once)) && args->k <= LW_ROUTINE_TERMS &&
           lw_survey_biases(&own->bias, own->columns, args);
}

static void write_offsets(const lw_lowering *lowering, const layer *own, const int8_t *weights, int32_t k,
                          int32_t *offsets) {
    const bool folds = lowering->tier == LW_TIER_HELIUM && !is_depthwise_kind(lowering->kind);
    lw_write_offsets(
        lowering,
        &(lw_columns){&own->bias, folds ? weights : NULL, 0, own->columns, k, own->input.zero_point},
        offsets);
}

typedef struct layer_params {
    lw_requant_params params;
    uint32_t groups;
    sliding steps;
    uint32_t output_padding[3];
} layer_params;

bool lw_lower_layer(lw_lowering *lowering, bool is_conv) {
    const lw_dense_args *args = &lowering->args.dense;
    layer_params given;
    layer own;
    if (!lw_read_rest(lowering, offsetof(lw_gemm_command, requant), &given,
                      is_conv ? offsetof(layer_params, output_padding) : sizeof given.params) ||
        !open_layer(lowering, is_conv, &given.params, &own) ||
        !(is_conv ? plan_conv(lowering, &own, &given.steps) : plan_gemm(lowering, &own)) ||
        !place_weights(lowering, &own))
        return false;
    int32_t *offsets = lw_add_offsets(lowering, lw_padded_columns(args, own.columns));
    if (offsets)
        write_offsets(lowering, &own, args->at.second, args->k, offsets);
    lw_add_scales(lowering, &own.multipliers, own.columns);
    return true;
}

/* Every output must have a tap inside the input. */
static bool take_spread_axis(lw_window_axis *axis, const layer *own, const sliding *given, unsigned which) {
    const unsigned entry = which - Y + own->input.rank - 4;
    const bool exists = which == X || own->input.rank == 4;
    const uint32_t stride = exists && given->stride[entry] ? given->stride[entry] : 1,
                   pad = exists ? given->pad_before[entry] : 0;
    *axis = (lw_window_axis){own->input.sizes[which],
                             own->output.sizes[which],
                             own->weights.sizes[which],
                             (int32_t)stride,
                             1,
                             (int32_t)pad,
                             own->input.strides[which]};
    return (!exists || given->dilation[entry] <= 1) && (stride | pad | (uint32_t)axis->kernel) < MOST_STEPS &&
           axis->in < MOST_STEPS << 4 && axis->stride <= axis->kernel &&
           axis->out + axis->pad <= (axis->in - 1) * axis->stride + axis->kernel;
}

/* Returns the end of the phase's weights. */
static int8_t *write_phase(const lw_window_args *args, const lw_plain *weights, int32_t down, int32_t across,
                           int8_t *next) {
    for (ptrdiff_t n = 0; n < weights->sizes[BATCH]; n++)
        for (ptrdiff_t y = lw_taps_of_phase(&args->y, down); y--;)
            for (ptrdiff_t x = lw_taps_of_phase(&args->x, across); x--;)
                for (ptrdiff_t c = 0; c < weights->sizes[CHANNEL]; c++)
                    *next++ = weights->data[n * weights->strides[BATCH] +
                                            (down + y * args->y.stride) * weights->strides[Y] +
                                            (across + x * args->x.stride) * weights->strides[X] +
                                            c * weights->strides[CHANNEL]];
    return next;
}

/* The first phase has the most taps, and the last the fewest. */
static void plan_phases(lw_lowering *lowering) {
    lw_window_args *args = &lowering->args.window;
    const lw_window_axis x = args->x, *y = &args->y;
    choose_layer(lowering, LW_ROUTINE_TRANSPOSED, LW_TIER_HELIUM);
    args->x.kernel = lw_taps_of_phase(&x, 0);
    args->dense.k = lw_taps_of_phase(y, 0) * args->x.kernel * args->group_channels;
    args->dense.rows = (x.out - 1) / x.stride + 1;
    plan_gathering(lowering, y->kernel / y->stride * (x.kernel / x.stride) * args->group_channels > 4);
    args->x = x;
}

bool lw_lower_transposed(lw_lowering *lowering) {
    lw_window_args *args = &lowering->args.window;
    layer_params given;
    layer own;
    if (!lw_read_rest(lowering, offsetof(lw_gemm_command, requant), &given, sizeof given) ||
        given.groups > 1 || !open_layer(lowering, true, &given.params, &own) ||
        !take_spread_axis(&args->y, &own, &given.steps, Y) ||
        !take_spread_axis(&args->x, &own, &given.steps, X) || !has_dense_channels(&own.input) ||
        !count_rows(&own.output, &args->dense.output_stride) ||
        (int64_t)args->dense.output_stride * args->x.stride >= 1 << 30 || args->dense.output_stride < 0)
        return false;
    args->batches = own.input.sizes[BATCH];
    args->batch_step = own.input.strides[BATCH];
    args->groups = 1;
    args->group_channels = own.input.sizes[CHANNEL];
    plan_phases(lowering);
    const int32_t phases = args->y.stride * args->x.stride;
    args->phase_offsets = (int32_t)lw_padded_columns(&args->dense, own.columns);
    int8_t *weights = lw_add_constants(lowering, (size_t)own.weights.elements);
    int32_t *offsets = lw_add_offsets(lowering, (size_t)phases * (size_t)args->phase_offsets);
    args->dense.at.second = weights;
    for (int32_t phase = 0; offsets && phase < phases; phase++, offsets += args->phase_offsets) {
        int8_t *end =
            write_phase(args, &own.weights, phase / args->x.stride, phase % args->x.stride, weights);
        write_offsets(lowering, &own, weights, (int32_t)(end - weights) / own.columns, offsets);
        weights = end;
    }
    lw_add_scales(lowering, &own.multipliers, own.columns);
    return true;
}
