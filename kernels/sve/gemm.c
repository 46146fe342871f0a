/* GEMM on SVE's sdot, which wraps and so is exact. Rows are read where they lie. */
#define K_GROUP 4

#include "kernels/sve/gemm_template.h"

LW_INLINE void add_products(const lw_gemm_job *job, size_t first_row, size_t column, tile_sums sums,
                            tile_form form) {
    const svbool_t all = svptrue_b8();
    const ptrdiff_t stride = job->input_stride;
    const uint8_t *input = job->input + (ptrdiff_t)first_row * stride;
    const int8_t *starts[TILE_VECTORS];
    LW_UNROLL
    for (int v = 0; v < form.vectors; v++)
        starts[v] = weights_of(job, column + (size_t)v * svcntw());
    for (size_t at = 0, end = lw_bytes_to_multiply(job, K_GROUP); at != end;
         at += GROUP_BYTES, input += K_GROUP) {
        svint8_t a, b, c, d, *const weights[TILE_VECTORS] = {&a, &b, &c, &d};
        LW_UNROLL
        for (int v = 0; v < form.vectors; v++)
            *weights[v] = form.gathers ? svreinterpret_s8_s32(svld1_gather_u32offset_s32(
                                             all, (const int32_t *)(job->panels + at),
                                             weight_offsets(job, column + (size_t)v * svcntw())))
                                       : svld1_s8(all, starts[v] + at);
        LW_UNROLL
        for (int row = 0; row < form.rows; row++) {
            const svint8_t quad = svreinterpret_s8_s32(svdup_n_s32(lw_load_i32(input + row * stride)));
            LW_UNROLL
            for (int v = 0; v < form.vectors; v++)
                *sums[v][row] = svdot_s32(*sums[v][row], *weights[v], quad);
        }
    }
}

const lw_gemm_kernel lw_gemm_dot_sve = {
    .features = LW_FEATURES(SVE),
    .name = "gemm_dot_sve",
    .tile_rows = TILE_ROWS,
    .tile_columns = 64,
    LW_SDOT_OPERANDS,
    .macs_per_ns = 200,
    .multiply = multiply,
};
