/* Groups of eight channels, on the split weights of nibbles.h. A block is two groups. The pixels that a
 * column of outputs reads are staged first, so that the multiplies meet no border. */
#include "kernels/depthwise_sliding.h"

#include "kernels/avx2/nibbles.h"

enum { GROUP = 8, BLOCK = 16, MOST_LINES = 60, MOST_TAPS = 121, MOST_STRIDE = 4 };

/* Two for each tap. */
static size_t count_steps(const lw_sliding_shape *shape) {
    return 2 * shape->height * shape->width;
}

static size_t staged_rows(const lw_sliding_shape *shape, size_t lines) {
    return (lines - 1) * shape->y_stride + shape->height;
}

static lw_sliding_needs needs(const lw_sliding_shape *shape) {
    if (shape->group != GROUP || (shape->turned && shape->width > 1) ||
        shape->height * shape->width > MOST_TAPS || shape->y_stride > MOST_STRIDE)
        return (lw_sliding_needs){0};
    const size_t steps = count_steps(shape),
                 staged_bytes = staged_rows(shape, MOST_LINES) * shape->width * BLOCK;
    return (lw_sliding_needs){steps * 4 * sizeof(__m256i), (staged_bytes + 4 * steps + 63) / 64 * 64,
                              MOST_LINES};
}

static void prepare(const lw_sliding_shape *shape, const lw_sliding_weights *weights, uint8_t *prepared) {
    const size_t count = count_steps(shape);
    const uint8_t *rows = weights->panels;
    __m256i(*steps)[2] = (__m256i(*)[2])prepared;
    for (size_t first = 0; first < weights->channels; first += BLOCK, steps += 2 * count) {
        __m256i zeros[2] = {0};
        for (size_t half = 0; weights->zeros && half < 2; half++) {
            const __m256i values = lw_load32(weights->zeros + first + GROUP * half);
            zeros[half] = _mm256_blend_epi16(values, _mm256_slli_epi32(values, 16), 0xaa);
        }
        for (size_t step = 0; step < count; step++, rows += 4 * (size_t)BLOCK) {
            const __m128i a = lw_load16(rows), b = lw_load16(rows + 16), c = lw_load16(rows + 32),
                          d = lw_load16(rows + 48);
            const __m128i pairs[2][2] = {{_mm_unpacklo_epi8(a, b), _mm_unpacklo_epi8(c, d)},
                                         {_mm_unpackhi_epi8(a, b), _mm_unpackhi_epi8(c, d)}};
            LW_UNROLL
            for (size_t half = 0; half < 2; half++)
                lw_split_quads(lw_join(_mm_unpacklo_epi16(pairs[half][0], pairs[half][1]),
                                       _mm_unpackhi_epi16(pairs[half][0], pairs[half][1])),
                               zeros[half], steps[half * count + step]);
        }
    }
}

/* Writes [rows][width] pixels of one block. */
LW_INLINE void stage(const lw_sliding_job *job, size_t channel, size_t pixel, bool is_whole,
                     __m128i *staged) {
    const size_t width = job->shape.width, rows = staged_rows(&job->shape, job->lines);
    const __m128i flip = _mm_set1_epi8((char)job->flip), fill = _mm_set1_epi8((char)*job->fill) ^ flip;
    const size_t top = lw_min_size(job->above, rows);
    for (size_t x = 0; x < width; x++) {
        const size_t column = pixel * job->shape.x_stride + x - job->before;
        const size_t bottom = top + (column < job->source_pixels ? job->source_rows : 0);
        __m128i *target = staged + x;
        size_t row = 0;
        for (; row < top; row++, target += width)
            *target = fill;
        for (ptrdiff_t at = (ptrdiff_t)(column * (size_t)job->pixel_stride + channel); row < bottom;
             row++, target += width, at += job->row_stride)
            *target = (is_whole ? lw_load16(job->source + at) : _mm_loadu_si64(job->source + at)) ^ flip;
        for (; row < rows; row++, target += width)
            *target = fill;
    }
}

LW_INLINE void multiply_block(const lw_sliding_job *job, const lw_outlet *outlet, lw_split_weights weights,
                              size_t channel, int groups) {
    const size_t line_bytes = job->shape.y_stride * job->shape.width * BLOCK;
    for (size_t pixel = 0; pixel < job->pixels; pixel++) {
        stage(job, channel, pixel, groups == 2, (__m128i *)job->work);
        for (size_t line = 0; line < job->lines; line += LW_SPLIT_ROWS) {
            const size_t count = lw_min_size(job->lines - line, LW_SPLIT_ROWS);
            lw_sums32 sums[LW_SPLIT_ROWS][2];
            for (size_t group = 0; group < (size_t)groups; group++) {
                lw_split_weights own = weights;
                const uint8_t *start[LW_SPLIT_ROWS];
                own.steps += group * weights.count;
                LW_UNROLL
                for (size_t i = 0; i < LW_SPLIT_ROWS; i++) {
                    start[i] = job->work + (line + i) * line_bytes + GROUP * group;
                    sums[i][group] = (lw_sums32)lw_load32(outlet->offsets + GROUP * group);
                }
                lw_add_split_products(sums, group, start, &own, 2);
            }
            lw_store_split_rows(outlet,
                                outlet->data + (ptrdiff_t)pixel * job->sink.stride +
                                    (ptrdiff_t)line * job->line_stride,
                                sums, count, groups);
        }
    }
}

/* The spare lines of a last tile read whatever the work buffer holds. */
static void multiply(const lw_sliding_job *shared) {
    _Static_assert(MOST_LINES % LW_SPLIT_ROWS == 0, "the work buffer holds whole tiles");
    const lw_sliding_job job = *shared;
    uint32_t *places = (uint32_t *)(job.work + staged_rows(&job.shape, MOST_LINES) * job.shape.width * BLOCK);
    lw_split_weights weights = {(const __m256i(*)[2])job.weights, places, count_steps(&job.shape),
                                job.weight_zeros ? LW_SAFE_STEPS / 2 : LW_SAFE_STEPS};
    for (uint32_t step = 0; step < weights.count; step++)
        places[step] = step / 2 * BLOCK + step % 2 * 4;
    lw_outlet outlet = lw_open_outlet(&job.sink, job.channels);
    outlet.stride = job.line_stride;
    for (size_t channel = 0; channel < job.channels; channel += BLOCK, weights.steps += 2 * weights.count) {
        if (outlet.columns >= BLOCK)
            multiply_block(&job, &outlet, weights, channel, 2);
        else
            multiply_block(&job, &outlet, weights, channel, 1);
        lw_next_panel(&outlet);
    }
}

const lw_sliding_kernel lw_groups_of_8_avx2 = {
    .features = LW_FEATURES(AVX2),
    .name = "groups_of_8_avx2",
    .macs_per_ns = 70,
    .lane_taps = 2,
    .block_channels = BLOCK,
    .block_by_block = true,
    .needs = needs,
    .prepare = prepare,
    .multiply = multiply,
};
