/* Quantizes rows into the layout of block_rows.h. A tier defines, for the 16 floats of a unit:
 *   type magnitudes; magnitudes no_magnitudes(), take_magnitudes(magnitudes, const uint8_t *unit)
 *   int32_t greatest_magnitude(magnitudes)       The bits of the greatest |x|, compared as integers.
 *   unit_bytes quantize_unit(const uint8_t *unit, float r)      Any bytes will do if a value is not finite.
 *   unit_sums add_pairs_of(unit_sums, unit_bytes)    Lane i gains bytes 2i and 2i + 1.
 *   uint32_t fold_sums(unit_sums)                    The sum of the even lanes, and above it that of the odd.
 */
static inline int32_t both_halves(uint32_t sums) {
    return (int16_t)sums + (int16_t)(sums >> 16);
}

LW_INLINE void put_word(uint8_t *target, uint32_t word) {
    memcpy(target, &word, sizeof word);
}

LW_INLINE void put_float(uint8_t *target, float value) {
    memcpy(target, &value, sizeof value);
}

LW_INLINE uint32_t start_of(const lw_row_layout *layout, uint32_t sums) {
    const uint32_t minus_z = (uint32_t)-layout->zero;
    return layout->int16_sums ? (uint16_t)(minus_z * sums) | minus_z * (sums >> 16) << 16
                              : minus_z * (uint32_t)both_halves(sums);
}

/* Fills one row of a record whose tile has `height` rows. */
LW_INLINE void quantize_group(const lw_row_layout *layout, const uint8_t *x, uint8_t *record, size_t row,
                              size_t height, size_t runs, size_t run_units, bool split) {
    enum { UNIT_FLOATS_BYTES = LW_UNIT_K * sizeof(float), INFINITY_BITS = 0x7f800000 };
    magnitudes seen = no_magnitudes();
    for (size_t unit = 0; unit < runs * run_units; unit++)
        seen = take_magnitudes(seen, x + unit * UNIT_FLOATS_BYTES);
    const int32_t bits = greatest_magnitude(seen);
    const float greatest = lw_load_f32(&bits), r = greatest < 0x1p-100F ? 0 : 127 / greatest;
    put_float(record + 4 * row, bits < INFINITY_BITS ? greatest / 127 : __builtin_nanf(""));

    const size_t pass_bytes = height * (4 + LW_UNIT_K * run_units);
    uint8_t *sums = record + 4 * (height + row), *run = record + 4 * height * (1 + layout->sum_words);
    int32_t total = 0;
    for (size_t done = run_units; done <= runs * run_units; done += run_units, run += pass_bytes << split) {
        unit_sums low = {0}, high = {0};
        for (size_t unit = 0; unit < run_units; unit++, x += UNIT_FLOATS_BYTES) {
            uint8_t *place = run + 4 * height + LW_UNIT_K * (unit * height + row);
            unit_bytes q = quantize_unit(x, r);
            if (split) {
                const unit_bytes top = q >> 4;
                memcpy(place + pass_bytes, &top, sizeof top);
                high = add_pairs_of(high, top);
                q &= 15;
            }
            memcpy(place, &q, sizeof q);
            low = add_pairs_of(low, q);
        }
        const uint32_t low_sums = fold_sums(low), high_sums = split ? fold_sums(high) : 0;
        put_word(run + 4 * row, start_of(layout, low_sums));
        if (split)
            put_word(run + pass_bytes + 4 * row, start_of(layout, high_sums));
        total += both_halves(low_sums) + 16 * both_halves(high_sums);
        if (runs > 1 && layout->sum_words > 1 && done % 2 == 0) {
            const size_t j = done / 2 - 1;
            memcpy(sums + j / 2 * 4 * height + j % 2 * 2, &total, sizeof(int16_t));
            total = 0;
        }
    }
    if (runs > 1 && layout->sum_words > 1)
        return;
    if (layout->has_minimums)
        put_float(sums, (float)total);
    else
        put_word(sums, (uint32_t)total);
}

static void quantize_rows(const lw_row_layout *given, const lw_block_rows *rows, uint8_t *record) {
    const lw_row_layout layout = *given; /* A copy, which no store can change. */
    const bool usual = layout.runs == 1 && layout.run_units == 2 && layout.passes == 1;
    float last[LW_MAX_GROUP];
    for (size_t first = 0, height; first < rows->count; first += height) {
        height = lw_tile_height(rows->count - first);
        for (size_t k = 0; k < rows->k; k += layout.k, record += height * layout.bytes) {
            for (size_t row = 0; row < height; row++) {
                const uint8_t *x =
                    rows->data + (ptrdiff_t)lw_min_size(first + row, rows->count - 1) * rows->stride + 4 * k;
                if (rows->k - k < layout.k) {
                    memset(last, 0, sizeof(float) * layout.k);
                    x = (const uint8_t *)memcpy(last, x, 4 * (rows->k - k));
                }
                if (usual)
                    quantize_group(&layout, x, record, row, height, 1, 2, false);
                else
                    quantize_group(&layout, x, record, row, height, layout.runs, layout.run_units,
                                   layout.passes == 2);
            }
        }
    }
}
