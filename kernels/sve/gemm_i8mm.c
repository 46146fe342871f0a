/* GEMM on SVE's smmla, with the rows and panels of the i8mm tier. Each 16 bytes of a vector multiply two rows
 * by two columns. */
#define K_GROUP 8

#include "kernels/sve/gemm_template.h"

/* Clang would merge a change of lane size into an access through a pointer, and then keep the sums in memory.
 */
LW_INLINE svint32_t opaque(svint32_t words) {
    __asm__("" : "+w"(words));
    return words;
}

/* Between two rows of sums, and their squares of two by two: those of the lower columns, then the upper. */
LW_INLINE void regroup(tile_sums sums, tile_form form, bool to_squares) {
    LW_UNROLL
    for (int v = 0; v < form.vectors; v++) {
        LW_UNROLL
        for (int row = 0; row < form.rows; row += 2) {
            const svint64_t a = svreinterpret_s64_s32(opaque(*sums[v][row])),
                            b = svreinterpret_s64_s32(opaque(*sums[v][row + 1]));
            *sums[v][row] = opaque(svreinterpret_s32_s64(to_squares ? svzip1_s64(a, b) : svuzp1_s64(a, b)));
            *sums[v][row + 1] =
                opaque(svreinterpret_s32_s64(to_squares ? svzip2_s64(a, b) : svuzp2_s64(a, b)));
        }
    }
}

LW_INLINE svint8_t gather_weights(const lw_gemm_job *job, size_t at, size_t column) {
    return svreinterpret_s8_s64(svld1_gather_u64offset_s64(svptrue_b8(), (const int64_t *)(job->panels + at),
                                                           svunpklo_u64(weight_offsets(job, column))));
}

// NOLINTBEGIN(clang-analyzer-core.*): the analyzer does not see that a form has 1 to TILE_ROWS rows.
LW_INLINE void add_products(const lw_gemm_job *job, size_t first_row, size_t column, tile_sums sums,
                            tile_form form) {
    const svbool_t all = svptrue_b8();
    const int8_t *input =
        (const int8_t *)job->input + lw_paired_row_offset(first_row, (size_t)job->input_stride);
    const int8_t *starts[2 * TILE_VECTORS];
    LW_UNROLL
    for (int half = 0; half < 2 * form.vectors; half++)
        starts[half] = weights_of(job, column + (size_t)half * svcntd());
    regroup(sums, form, true);
    for (size_t at = 0, end = lw_bytes_to_multiply(job, K_GROUP); at != end;
         at += GROUP_BYTES, input += (size_t)K_GROUP * TILE_ROWS) {
        svint8_t a, b, c, *const pairs[TILE_ROWS / 2] = {&a, &b, &c};
        LW_UNROLL
        for (ptrdiff_t pair = 0; pair < (form.rows + 1) / 2; pair++)
            *pairs[pair] = svld1rq_s8(all, input + 16 * pair);
        LW_UNROLL
        for (int half = 0; half < 2 * form.vectors; half++) {
            const svint8_t weights = form.gathers ? gather_weights(job, at, column + (size_t)half * svcntd())
                                                  : svld1_s8(all, starts[half] + at);
            LW_UNROLL
            for (int row = 0; row < form.rows; row += 2) {
                svint32_t *squares = sums[half / 2][row + half % 2];
                *squares = svmmla_s32(*squares, *pairs[row / 2], weights);
            }
        }
    }
    regroup(sums, form, false);
}
// NOLINTEND(clang-analyzer-core.*)

const lw_gemm_kernel lw_gemm_mmla_sve = {
    .features = LW_FEATURES(SVE) | LW_FEATURES(I8MM),
    .name = "gemm_mmla_sve",
    .tile_columns = 64,
    LW_SMMLA_OPERANDS,
    .macs_per_ns = 250,
    .multiply = multiply,
};
