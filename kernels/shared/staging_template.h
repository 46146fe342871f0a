/* The staging functions of a lw_depthwise_kernel, and its weights in the same form. A tier defines, before
 * this:
 *
 *   LANE_TAPS                        2 (int16) or 4 (bytes)
 *   position                         16 lanes, with store_position, splat_lane of 32 bits, and xor_positions
 *   interleave(rows)                 lane n gets byte n of each of LANE_TAPS rows
 *   shuffle_for(firsts, plane)       with load_windows(pixel, windows) and shuffle(windows, by), for groups
 *   to_weights(lanes, zeros, count)  with 2 taps only: interleaved rows of a panel, less the zeros or NULL */

/* A lane whose every tap is `byte`. */
LW_INLINE position splat_taps(uint8_t byte) {
    return splat_lane(byte * (LANE_TAPS == 4 ? 0x01010101U : 0x00010001U));
}

LW_INLINE uint8_t *fill_positions(uint8_t *staged, size_t count, position fill) {
    for (size_t i = 0; i < count; i++, staged += LW_POSITION_BYTES)
        store_position(staged, fill);
    return staged;
}

LW_INLINE void stage_rows_as(const lw_staging_job *job, bool flips) {
    const position flip = splat_taps(0x80), fill = splat_taps(job->fill ^ job->flip);
    const size_t pixels = job->pixels;
    uint8_t fill_bytes[16], *staged = job->staged;
    memset(fill_bytes, job->fill, sizeof fill_bytes);
    for (size_t i = 0; i < job->rows; i++) {
        const uint8_t *rows[LANE_TAPS];
        ptrdiff_t steps[LANE_TAPS];
        LW_UNROLL
        for (size_t tap = 0; tap < LANE_TAPS; tap++)
            rows[tap] = lw_source_row(job, job->first_row + (ptrdiff_t)(i * job->row_step + tap), fill_bytes,
                                      &steps[tap]);
        staged = fill_positions(staged, job->before, fill);
        for (size_t pixel = 0; pixel < pixels; pixel++, staged += LW_POSITION_BYTES) {
            const position lanes = interleave(rows);
            store_position(staged, flips ? xor_positions(lanes, flip) : lanes);
            LW_UNROLL
            for (size_t tap = 0; tap < LANE_TAPS; tap++)
                rows[tap] += steps[tap];
        }
        staged = fill_positions(staged, job->after, fill);
    }
}

static void pack_rows(const lw_staging_job *job) {
    if (job->flip)
        stage_rows_as(job, true);
    else
        stage_rows_as(job, false);
}

/* A pixel's windows are loaded once, for up to four planes. */
LW_INLINE void stage_planes(const lw_staging_job *job, size_t first, int planes) {
    const position flip = splat_taps(job->flip), fill = splat_taps(job->fill ^ job->flip);
    const size_t width = job->before + job->pixels + job->after;
    position by[4];
    LW_UNROLL
    for (size_t p = 0; p < (size_t)planes; p++)
        by[p] = shuffle_for(job->firsts, first + p);
    for (size_t i = 0; i < job->rows; i++) {
        ptrdiff_t step;
        const uint8_t *source =
            lw_source_row(job, job->first_row + (ptrdiff_t)(i * job->row_step), NULL, &step);
        uint8_t *row = job->staged + first * job->plane_bytes + i * width * LW_POSITION_BYTES;
        for (size_t p = 0; p < (size_t)planes; p++) {
            uint8_t *staged =
                fill_positions(row + p * job->plane_bytes, job->before + (source ? 0 : job->pixels), fill);
            fill_positions(staged + (source ? job->pixels * LW_POSITION_BYTES : 0), job->after, fill);
        }
        row += job->before * LW_POSITION_BYTES;
        for (size_t pixel = 0; source && pixel < job->pixels; pixel++, row += LW_POSITION_BYTES) {
            const position windows = load_windows(source + (ptrdiff_t)pixel * step, job->windows);
            LW_UNROLL
            for (size_t p = 0; p < (size_t)planes; p++)
                store_position(row + p * job->plane_bytes, xor_positions(shuffle(windows, by[p]), flip));
        }
    }
}

static void pack_groups(const lw_staging_job *shared) {
    const lw_staging_job job = *shared;
    size_t plane = 0;
    for (; plane + 4 <= job.planes; plane += 4)
        stage_planes(&job, plane, 4);
    if (job.planes & 2)
        stage_planes(&job, plane, 2);
    if (job.planes & 1)
        stage_planes(&job, job.planes - 1, 1);
}

static void prepare_weights(const lw_depthwise_job *job) {
    static const uint8_t zeros[LW_BLOCK_CHANNELS] = {0};
    for (size_t t = 0; t < job->tap_count; t++) {
        const lw_tap tap = job->taps[t];
        const uint8_t *rows[LANE_TAPS];
        LW_UNROLL
        for (size_t i = 0; i < LANE_TAPS; i++)
            rows[i] =
                i < tap.count ? job->panel + (tap.first_k + i * job->k_step) * LW_BLOCK_CHANNELS : zeros;
        position weights = interleave(rows);
#if LANE_TAPS == 2
        weights = to_weights(weights, job->weight_zeros, tap.count);
#endif
        store_position(job->work + t * LW_POSITION_BYTES, weights);
    }
}
