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

static void stage_rows(const lw_staging_job *job) {
    if (job->flip)
        stage_rows_as(job, true);
    else
        stage_rows_as(job, false);
}

static void stage_groups(const lw_staging_job *shared) {
    const lw_staging_job job = *shared;
    const position flip = splat_taps(job.flip), fill = splat_taps(job.fill ^ job.flip);
    for (size_t plane = 0; plane < job.planes; plane++) {
        const position by = shuffle_for(job.firsts, plane);
        uint8_t *staged = job.staged + plane * job.plane_bytes;
        for (size_t i = 0; i < job.rows; i++) {
            ptrdiff_t step;
            const uint8_t *source =
                lw_source_row(&job, job.first_row + (ptrdiff_t)(i * job.row_step), NULL, &step);
            staged = fill_positions(staged, job.before + (source ? 0 : job.pixels), fill);
            for (size_t pixel = 0; source && pixel < job.pixels; pixel++, staged += LW_POSITION_BYTES)
                store_position(
                    staged,
                    xor_positions(shuffle(load_windows(source + (ptrdiff_t)pixel * step, job.windows), by),
                                  flip));
            staged = fill_positions(staged, job.after, fill);
        }
    }
}

static void prepare_weights(const lw_depthwise_job *job) {
    static const uint8_t zeros[LW_BLOCK_CHANNELS];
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
