/* A part of routines_template.h: layers that give int16. The kernels of int16_layer.h sum a tile into
 * scratch, which is then requantized. */

enum { TILE_COLUMNS = 64, SUMS_ALIGN = 8 };

/* Some columns of some rows. The rows of its sums lie `step` words apart. */
typedef struct tile {
    int8_t *output; /* Of the first row's column 0. */
    int32_t *sums;
    ptrdiff_t first, columns, rows, step;
} tile;

/* As finish_rows, with any pairs. */
static __attribute__((noinline)) void finish_raising(const lw_finish_job *given, bool rounds_once) {
    const lw_finish_job job = *given;
    for (ptrdiff_t row = 0; row < job.rows; row++) {
        for (ptrdiff_t n = 0; n < job.columns; n += LANES) {
            const ints sums = load(LW_INT32, job.sums + row * (job.sums_step / 4) + n, first_lanes(LANES));
            const ints scaled = rescale_each(sums, job.pairs + n * (job.pair_step >> 2), rounds_once);
            store(LW_INT16, job.output + row * job.output_stride + 2 * n,
                  clamped(add_saturating(scaled, job.zero_point), job.low, job.high),
                  first_lanes((int32_t)(job.columns - n)));
        }
    }
}

static __attribute__((noinline)) void finish_large_biases(const lw_dense_args *args, const tile *own) {
    const ptrdiff_t apart = args->large_biases;
    for (ptrdiff_t n = own->first; n < own->first + own->columns; n++) {
        const bool is_large = args->at.offsets[n + apart] | args->at.offsets[n + 2 * apart];
        for (ptrdiff_t row = 0; is_large && row < own->rows; row++)
            lw_store_integer(LW_INT16, (uint8_t *)own->output + row * args->output_stride + 2 * n,
                             lw_finish_exactly(args, n, own->sums[row * own->step + n - own->first]));
    }
}

static __attribute__((noinline)) void finish_tile(const lw_dense_args *args, const tile *own) {
    const lw_finish_job job = {own->sums,
                               args->at.scales + own->first * (args->scale_step >> 2),
                               own->output + 2 * own->first,
                               (int32_t)own->columns,
                               args->scale_step,
                               args->zero_point,
                               (int32_t)own->rows,
                               4 * (int32_t)own->step,
                               args->output_stride,
                               args->low,
                               args->high};
    // NOLINTNEXTLINE(bugprone-branch-clone): the scalar tier has one function for both
    (args->raises ? finish_raising : finish_rows)(&job, args->rounds_once);
    if (args->large_biases)
        finish_large_biases(args, own);
}

/* Takes the columns from `first` on, and as many of `rows` as the scratch holds. */
LW_INLINE void cut_tile(tile *own, ptrdiff_t first, ptrdiff_t columns, ptrdiff_t rows) {
    own->first = first;
    own->columns = columns - first < TILE_COLUMNS ? columns - first : TILE_COLUMNS;
    own->step = (own->columns + SUMS_ALIGN - 1) & -SUMS_ALIGN;
    own->rows = LW_WIDE_SUMS / own->step & ~1;
    own->rows = rows < own->rows ? rows : own->rows;
}

/* For the rare tile whose sums come near the limits of int32. */
static __attribute__((noinline)) void multiply_exactly(const lw_dense_args *args, const int8_t *input,
                                                       const tile *own) {
    for (ptrdiff_t row = 0; row < own->rows; row++) {
        for (ptrdiff_t n = own->first; n < own->first + own->columns; n++) {
            const uint8_t *values = (const uint8_t *)input + row * args->input_stride;
            int64_t sum = args->at.offsets[n];
            for (ptrdiff_t k = 0; k < args->k; k++)
                sum += (int64_t)lw_load_integer(LW_INT16, values + 2 * k) * args->at.second[n * args->k + k];
            lw_store_integer(LW_INT16, (uint8_t *)own->output + row * args->output_stride + 2 * n,
                             lw_finish_exactly(args, n, sum));
        }
    }
}

/* False if the sums might not fit. */
static bool sum_stretches(const lw_dense_args *args, const int8_t *input, const tile *own) {
    lw_int16_gemm_job job = {(const uint8_t *)input,
                             args->input_stride,
                             (const uint8_t *)args->at.second + own->first * args->k,
                             (size_t)args->k,
                             args->at.offsets + own->first,
                             own->sums,
                             0,
                             (size_t)own->step,
                             (size_t)own->rows,
                             (size_t)own->columns,
                             0};
    for (size_t left = (size_t)args->k;; job.input += 2 * job.k, job.panels += job.k) {
        job.k = lw_min_size(left, LW_INT16_STRETCH);
        const bool small = OF_TIER(lw_int16_layer).multiply(&job);
        left -= job.k;
        if (!left || !small)
            return !left;
        job.start = job.sums;
        job.start_step = job.row_step;
    }
}

void OF_TIER(lw_wide_dense_routine)(const void *given, void *scratch) {
    const lw_dense_args *args = given;
    tile own;
    own.sums = scratch;
    for (ptrdiff_t first = 0; first < args->columns; first += TILE_COLUMNS) {
        for (ptrdiff_t row = 0; row < args->rows; row += own.rows) {
            const int8_t *input = args->at.input + row * args->input_stride;
            cut_tile(&own, first, args->columns, args->input_shift ? args->rows - row : 1);
            own.output = args->at.output + row * args->output_stride;
            if (!args->input_shift)
                OF_TIER(lw_sum_columns)(args, input, first, (int32_t)own.columns, own.sums);
            if (!args->input_shift || sum_stretches(args, input, &own))
                finish_tile(args, &own);
            else
                multiply_exactly(args, input, &own);
        }
    }
}

void OF_TIER(lw_wide_conv_routine)(const void *args, void *scratch) {
    lw_convolve(args, scratch, COPY, OF_TIER(lw_wide_dense_routine));
}

void OF_TIER(lw_wide_transposed_routine)(const void *args, void *scratch) {
    lw_convolve_phases(args, scratch, OF_TIER(lw_wide_conv_routine));
}

/* A window has at most a stretch of taps. */
static void weigh_wide_taps(const lw_window_args *args, const lw_window_run *run, void *scratch) {
    const lw_dense_args *dense = &args->dense;
    const ptrdiff_t channels = dense->columns;
    tile own;
    own.sums = scratch;
    for (ptrdiff_t first = 0; first < channels; first += TILE_COLUMNS) {
        for (ptrdiff_t pixel = 0; pixel < run->pixels; pixel += own.rows) {
            cut_tile(&own, first, channels, run->pixels - pixel);
            own.output = run->output + pixel * dense->output_stride;
            OF_TIER(lw_int16_layer)
                .multiply_taps(&(lw_int16_taps_job){
                    (const uint8_t *)run->input + pixel * run->pixel_step + 2 * first,
                    (const uint8_t *)dense->at.second + run->first_tap * channels + first,
                    {(size_t)run->down, (size_t)run->across},
                    run->pixel_step,
                    {run->line_step, run->tap_step},
                    {args->x.kernel * channels, channels},
                    LW_TAPS_PANEL,
                    dense->at.offsets + first,
                    own.sums,
                    (size_t)own.step,
                    (size_t)own.rows,
                    (size_t)own.columns});
            finish_tile(dense, &own);
        }
    }
}

void OF_TIER(lw_wide_depthwise_routine)(const void *args, void *scratch) {
    lw_slide_depthwise(args, weigh_wide_taps, scratch);
}
