/* GEMM for one panel, on the split weights of nibbles.h. */
#include "kernels/shared/gemm_tile.h"

#include "kernels/avx2/nibbles.h"
#include "kernels/shared/twice.h"

/* The quad that joins two runs becomes two steps, each with zeros for the other's weights. So there are fewer
 * than two steps for four k, and each takes a place and four vectors. */
enum { WORK_PER_K = 2 * (4 + 4 * sizeof(__m256i)) / 4 };

typedef struct builder {
    __m256i (*steps)[2];
    size_t half_steps; /* From the steps of the first eight columns to those of the others. */
    uint32_t *places;
    size_t count, columns;
} builder;

LW_INLINE void add_step(builder *work, const uint8_t *quads, uint32_t kept, uint32_t place) {
    for (size_t half = 0; 8 * half < work->columns; half++) {
        __m256i *step = work->steps[half * work->half_steps + work->count];
        lw_split_quads(lw_load32(quads + 32 * half) & _mm256_set1_epi32((int32_t)kept),
                       _mm256_setzero_si256(), step);
        if (work->columns <= 4)
            step[0] = _mm256_permute2x128_si256(step[0], step[1], 0x20);
    }
    work->places[work->count++] = place;
}

static void split_panel(const lw_gemm_job *job, const uint8_t *quads, builder *work) {
    const lw_run whole_row = lw_whole_row(job), *run = job->runs ? job->runs->runs : &whole_row;
    work->count = 0;
    for (const lw_run *end = run + (job->runs ? job->runs->count : 1); run != end; run++) {
        for (uint32_t k = run->from; k != run->to; k += 4, quads += LW_QUAD_BYTES)
            add_step(work, quads, ~0U, k);
        if (run->kept) {
            add_step(work, quads, run->kept, run->to);
            add_step(work, quads, ~run->kept, run->next);
            quads += LW_QUAD_BYTES;
        }
    }
}

/* `quarters` is how many times four columns it multiplies: 1, 2 or 4. */
LW_INLINE void multiply_rows(const lw_gemm_job *shared, const lw_outlet *shared_outlet, const builder *work,
                             int quarters) {
    const lw_gemm_job job = *shared;
    const lw_outlet outlet = *shared_outlet;
    const lw_run unused = {0};
    for (size_t row = 0; row < job.rows; row += LW_SPLIT_ROWS) {
        const size_t count = lw_min_size(job.rows - row, LW_SPLIT_ROWS);
        const lw_tile_rows tile = count == LW_SPLIT_ROWS
                                      ? lw_open_tile(&job, &unused, row, LW_SPLIT_ROWS, LW_SPLIT_ROWS)
                                      : lw_open_tile(&job, &unused, row, count, LW_SPLIT_ROWS);
        lw_sums32 sums[LW_SPLIT_ROWS][2];
        for (size_t half = 0; half < (quarters == 4 ? 2 : 1); half++) {
            const lw_split_weights weights = {work->steps + half * work->half_steps, work->places,
                                              work->count, LW_SAFE_STEPS};
            const __m256i offsets = lw_load32(outlet.offsets + 8 * half);
            LW_UNROLL
            for (int i = 0; i < LW_SPLIT_ROWS; i++)
                sums[i][half] =
                    (lw_sums32)(quarters == 1 ? _mm256_permute2x128_si256(offsets, offsets, 0x80) : offsets);
            lw_add_split_products(sums, half, tile.start, &weights, quarters == 1 ? 1 : 2);
        }
        for (int i = 0; quarters == 1 && i < LW_SPLIT_ROWS; i++)
            sums[i][0] +=
                (lw_sums32)_mm256_permute2x128_si256((__m256i)sums[i][0], (__m256i)sums[i][0], 0x81);
        lw_store_split_rows(&outlet, outlet.data + (ptrdiff_t)row * outlet.stride, sums, count,
                            quarters == 4 ? 2 : 1);
    }
}

LW_SIMPLIFIED_TWICE(static, multiply, (const lw_gemm_job *job), (job)) {
    const size_t most_steps = (job->k + 3) / 4 * 2;
    builder work = {(__m256i(*)[2])job->work, most_steps,
                    (uint32_t *)(job->work + most_steps * 4 * sizeof(__m256i)), 0, 0};
    lw_outlet outlet = lw_open_outlet(&job->sink, job->columns);
    for (size_t column = 0; column < job->columns; column += 16, lw_next_panel(&outlet)) {
        work.columns = lw_min_size(outlet.columns, 16);
        split_panel(job, job->panels + column / 16 * job->panel_bytes, &work);
        if (work.columns > 8)
            multiply_rows(job, &outlet, &work, 4);
        else if (work.columns > 4)
            multiply_rows(job, &outlet, &work, 2);
        else
            multiply_rows(job, &outlet, &work, 1);
    }
}

const lw_gemm_kernel lw_gemm_narrow_avx2 = {
    .features = LW_FEATURES(AVX2),
    .name = "gemm_narrow_avx2",
    .max_columns = 16,
    .tile_rows = LW_SPLIT_ROWS,
    .tile_columns = 16,
    LW_IN_PLACE_OPERANDS,
    .work_per_k = WORK_PER_K,
    .macs_per_ns = 50,
    .multiply = multiply,
};
