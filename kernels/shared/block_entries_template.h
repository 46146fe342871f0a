/* The members of lw_block_kernel that all vector tiers share. A tier defines DOT, quantize_rows,
 * load_unsigned and look_up, as the template that includes this one says. */
static size_t row_bytes(const lw_group_layout *layout) {
    return lw_lay_out_rows(layout, (lw_block_dot)DOT).bytes;
}

static void quantize(const lw_group_layout *layout, const lw_block_rows *rows, uint8_t *prepared) {
    const lw_row_layout row_layout = lw_lay_out_rows(layout, (lw_block_dot)DOT);
    quantize_rows(&row_layout, rows, prepared);
}

static void dequantize(const lw_group_layout *layout, const lw_group *group, uint8_t *values) {
    const lw_group_terms terms = lw_decode_terms(layout, group);
    const bool has_sub_blocks = lw_has_sub_blocks(layout), has_minimums = lw_has_minimums(layout);
    for (size_t j = 0, k = 0; k < layout->k; j++) {
        const float scale = has_sub_blocks ? terms.d * (float)group->c[j] : terms.d;
        /* Adding -0 changes no float. */
        const float minimum = !has_minimums ? -0.0F : has_sub_blocks ? terms.e * (float)group->m[j] : terms.e;
        for (const size_t end = k + layout->sub_block_k; k < end; k += LANES) {
            const uint8_t *bytes = group->values + k;
            const ints stored = layout->has_table
                                    ? and_bits((ints)look_up(load_unsigned(bytes)), spread_int(255))
                                    : (ints)load_unsigned(bytes);
            const floats centred = to_floats(add_ints(stored, spread_int(-terms.z)));
            store_floats(values + sizeof(float) * k, add(multiply(centred, spread(scale)), spread(minimum)),
                         LANES);
        }
    }
}
