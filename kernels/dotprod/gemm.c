/* GEMM on sdot, which wraps and so is exact. Rows are read where they lie, 16 k at a time. */
#include "kernels/gemm.h"

#include "kernels/neon/bytes.h"

enum { TILE_ROWS = 6, QUAD_BYTES = 64 };

/* The main loop fills the register file and is ordered for cores that run in order. Compilers keep neither
 * property with intrinsics, so these two functions name their instructions. */
#define SDOT(quad)                                                                                           \
    __asm__ volatile("sdot %0.4s, %1.16b, %2.4b[" #quad "]" : "+w"(*sums) : "w"(weights), "w"(inputs))

LW_INLINE void dot_quad(int32x4_t *sums, int8x16_t weights, int8x16_t inputs, size_t quad) {
    if (quad == 0)
        SDOT(0);
    if (quad == 1)
        SDOT(1);
    if (quad == 2)
        SDOT(2);
    if (quad == 3)
        SDOT(3);
}

/* Loads into the register that the vector has already, with no instruction spent on the address. */
LW_INLINE void reload(int8x16_t *vector, const int8_t *base, ptrdiff_t offset) {
    __asm__ volatile("ldr %q0, [%1, %2]" : "+w"(*vector) : "r"(base), "ri"(offset) : "memory");
}

/* Steps of 16 k. 24 sums and 6 inputs leave two registers: one vector of weights loads while the other is in
 * use. */
LW_INLINE void add_steps(int32x4_t sums[][4], const int8_t *input, ptrdiff_t stride, const int8_t *weights,
                         int rows, size_t steps) {
    int8x16_t inputs[TILE_ROWS] = {0}, columns[2] = {0};
    for (const int8_t *end = input + 16 * steps; input != end;
         input += 16, weights += 4 * (size_t)QUAD_BYTES) {
        reload(&columns[0], weights, 0);
        LW_UNROLL
        for (int row = 0; row < rows; row++)
            reload(&inputs[row], input, row * stride);
        LW_UNROLL
        for (size_t v = 0; v < 16; v++) {
            if (v < 15)
                reload(&columns[(v + 1) % 2], weights, 16 * ((ptrdiff_t)v + 1));
            LW_UNROLL
            for (int row = 0; row < rows; row++)
                dot_quad(&sums[row][v % 4], columns[v % 2], inputs[row], v / 4);
        }
    }
}

LW_INLINE void add_quad(int32x4_t sums[][4], const int8_t *input, ptrdiff_t stride, const int8_t *weights,
                        int rows) {
    LW_UNROLL
    for (int row = 0; row < rows; row++) {
        const int8x16_t quad = vreinterpretq_s8_s32(vdupq_n_s32(lw_load_i32(input + row * stride)));
        LW_UNROLL
        for (size_t v = 0; v < 4; v++)
            sums[row][v] = vdotq_s32(sums[row][v], vld1q_s8(weights + 16 * v), quad);
    }
}

LW_INLINE void multiply_rows(const lw_gemm_job *job, const uint8_t *tile, const uint8_t *panel,
                             const int32_t *start, int32x4_t sums[][4], int rows) {
    const int8_t *input = (const int8_t *)tile, *weights = (const int8_t *)panel;
    const ptrdiff_t stride = job->input_stride;
    const size_t quads = (job->k + 3) / 4;
    LW_UNROLL
    for (size_t v = 0; v < 4; v++) {
        LW_UNROLL
        for (int row = 0; row < rows; row++)
            sums[row][v] = vld1q_s32(start + 4 * v);
    }
    add_steps(sums, input, stride, weights, rows, quads / 4);
    for (size_t quad = quads - quads % 4; quad < quads; quad++)
        add_quad(sums, input + 4 * quad, stride, weights + quad * QUAD_BYTES, rows);
}

#include "kernels/neon/gemm_template.h"

const lw_gemm_kernel lw_gemm_6x16_dotprod = {
    .features = LW_FEATURES(DOTPROD),
    .name = "gemm_6x16_dotprod",
    .tile_rows = TILE_ROWS,
    .tile_columns = 16,
    LW_SDOT_OPERANDS,
    .macs_per_ns = 70,
    .multiply = multiply,
};
