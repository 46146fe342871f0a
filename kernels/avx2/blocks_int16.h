/* Four rows times weights of 8 bits, which vpmaddubsw would saturate on. Both sides are widened to int16, and
 * Winograd's inner-product identity takes four products from one vpmaddwd:
 *
 *     (w0 + q1) (w1 + q0) + (w2 + q3) (w3 + q2) = w.q + (w0 w1 + w2 w3) + (q0 q1 + q2 q3)
 *
 * The last two terms are added up beforehand, over a group, and the sums start at minus both.
 *
 * A step is two dwords: its even k, and its odd k. An expanded record has the columns' starts in the place of
 * c, and then for each step a line of each dword, less z. In the rows' record a group is one run, and a unit
 * is the even dwords of all four rows, followed by the odd ones. */

enum {
    TALL_UNIT = LW_BLOCK_ROWS * LW_UNIT_K,
    TALL_STARTS = 8 * LW_BLOCK_ROWS,
    TALL_UNITS = TALL_STARTS + 4 * LW_BLOCK_ROWS
};

LW_INLINE words add_halves(words a, words b) {
    return (words)((lw_sums16)a + (lw_sums16)b);
}

/* The units double in size, so the last goes first. */
static void widen_rows(uint8_t *record, size_t units) {
    __m256i terms[2] = {0};
    while (units-- > 0) {
        const uint8_t *bytes = record + TALL_UNITS + units * TALL_UNIT;
        uint8_t *pairs = record + TALL_UNITS + 2 * units * TALL_UNIT;
        const __m256i halves[2] = {lw_load32(bytes), lw_load32(bytes + VECTOR_BYTES)};
        EACH(half, 2) {
            const __m256i even = _mm256_srai_epi16(_mm256_slli_epi16(halves[half], 8), 8),
                          odd = _mm256_srai_epi16(halves[half], 8);
            lw_store32(pairs + half * VECTOR_BYTES, even);
            lw_store32(pairs + TALL_UNIT + half * VECTOR_BYTES, odd);
            terms[half] = _mm256_sub_epi32(terms[half], _mm256_madd_epi16(even, odd));
        }
    }
    const __m256i some = _mm256_hadd_epi32(terms[0], terms[1]), all = _mm256_hadd_epi32(some, some);
    lw_store16(record + TALL_STARTS,
               _mm_unpacklo_epi32(_mm256_castsi256_si128(all), _mm256_extracti128_si256(all, 1)));
}

static void quantize_rows(const lw_row_layout *layout, const lw_block_rows *rows, uint8_t *prepared) {
    lw_block_rows part = *rows;
    const size_t tall = layout->passes == 2 ? lw_tall_rows(rows->count) : 0;
    if (tall) {
        lw_row_layout bytes = *layout;
        bytes.runs = bytes.passes = 1;
        bytes.run_units = layout->k / LW_UNIT_K;
        part.count = tall;
        lw_quantize_rows_avx2(&bytes, &part, prepared);
        for (size_t left = divide_up(tall, LW_BLOCK_ROWS) * divide_up(rows->k, layout->k); left;
             left--, prepared += LW_BLOCK_ROWS * layout->bytes)
            widen_rows(prepared, bytes.run_units);
    }
    if (tall == rows->count)
        return;
    part.data += (ptrdiff_t)tall * rows->stride;
    part.count = rows->count - tall;
    lw_quantize_rows_avx2(layout, &part, prepared);
}

static lw_group_layout widened_layout(const lw_group_layout *packed) {
    lw_group_layout layout = expanded_layout(packed);
    layout.at_values += LINE;
    layout.bytes = (uint16_t)(layout.at_values + 2 * LW_BLOCK_COLUMNS * packed->k);
    return layout;
}

/* Each record is expanded at the end of its place, and widened from there. Values that are bytes already are
 * widened from where they lie. */
static void widen_records(const lw_group_layout *packed, const uint8_t *record, size_t groups,
                          uint8_t *target) {
    const lw_group_layout narrow = expanded_layout(packed), wide = widened_layout(packed);
    const unpacker *format = unpacker_for(packed);
    lw_group_layout needed = *packed;
    needed.bytes = packed->has_table ? packed->bytes : packed->at_values;
    for (; groups; groups--, record += packed->bytes, target += wide.bytes) {
        uint8_t *bytes = target + wide.bytes - narrow.bytes;
        format->expand(&needed, record, 1, bytes);
        words minus_z[PARTS], starts[PARTS] = {0};
        EACH(part, PARTS) {
            const words d = load_words(bytes + part * VECTOR_BYTES),
                        offset = load_words(bytes + EXPANDED_OFFSET + part * VECTOR_BYTES);
            minus_z[part] = narrow.offset == LW_ZERO_POINT ? offset << 16 | offset
                                                           : spread_word(0x10001U * (uint16_t)-narrow.zero);
            store_words(target + part * VECTOR_BYTES, d);
            store_words(target + EXPANDED_OFFSET + part * VECTOR_BYTES, offset);
        }
        uint8_t *pairs = target + wide.at_values;
        const uint8_t *values = packed->has_table ? bytes + narrow.at_values : record + packed->at_values;
        for (; pairs < target + wide.bytes; values += LINE, pairs += (size_t)2 * LINE) {
            const words step[PARTS] = {load_words(values), load_words(values + VECTOR_BYTES)};
            EACH(part, PARTS) {
                const words even = add_halves(step[part] & 0x00ff00ff, minus_z[part]),
                            odd = add_halves((words)((lw_sums16)step[part] >> 8), minus_z[part]);
                store_words(pairs + part * VECTOR_BYTES, even);
                store_words(pairs + LINE + part * VECTOR_BYTES, odd);
                starts[part] -= multiply_pairs(even, odd);
            }
        }
        EACH(part, PARTS)
        store_words(target + wide.at_c + part * VECTOR_BYTES, starts[part]);
    }
}

LW_INLINE void add_wide_step(const uint8_t *q, const uint8_t *pairs, tile_words *totals) {
    words even[PARTS], odd[PARTS];
    EACH(part, PARTS) {
        even[part] = held(load_words(pairs + part * VECTOR_BYTES));
        odd[part] = held(load_words(pairs + LINE + part * VECTOR_BYTES));
    }
    EACH(row, LW_BLOCK_ROWS) {
        const words row_even = broadcast(q + LW_UNIT_K * row),
                    row_odd = broadcast(q + TALL_UNIT + LW_UNIT_K * row);
        EACH(part, PARTS) {
            totals->of[row][part] +=
                multiply_pairs(add_halves(even[part], row_odd), add_halves(odd[part], row_even));
            LW_PIN(totals->of[row][part]);
        }
    }
}

static void multiply_widened(const tile *job, tile_floats *restrict sums) {
    const variant kind = {0};
    const shape size = {LW_BLOCK_ROWS, PARTS};
    const lw_group_layout *layout = &job->layout;
    const uint8_t *head = job->rows, *record = job->records;
    uintptr_t ahead = job->ahead;
    for (size_t left = job->groups; left;
         left--, head += LW_BLOCK_ROWS * job->row_layout.bytes, record += layout->bytes) {
        ahead = look_ahead(job, ahead);
        tile_words totals;
        EACH(row, LW_BLOCK_ROWS)
        EACH(part, PARTS)
        totals.of[row][part] =
            broadcast(head + TALL_STARTS + 4 * row) + load_words(record + layout->at_c + part * VECTOR_BYTES);
        const uint8_t *q = head + TALL_UNITS,
                      *pairs = record + layout->at_values, *const end = record + layout->bytes;
        do {
            EACH(step, 4)
            add_wide_step(q + LW_STEP_K * step, pairs + step * 2 * LINE, &totals);
            q += (size_t)2 * TALL_UNIT;
            pairs += (size_t)8 * LINE;
        } while (pairs < end);
        if (lw_has_minimums(layout))
            finish_group(kind, size, layout, head, record, &totals, true, sums);
        else
            finish_group(kind, size, layout, head, record, &totals, false, sums);
    }
}

static expansion widening_for(const lw_group_layout *packed) {
    return (expansion){widened_layout(packed), widen_records, multiply_widened};
}
