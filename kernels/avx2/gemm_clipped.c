/* GEMM on clipped weights: three multiplies and two additions for 64 products. clipped.h has the proof.
 *
 * Rows are packed in units of 64: first the rows themselves, and then the same bytes as [k][64 rows], so that
 * a correction reads each of its k from one cache line. */
#include "kernels/avx2/clipped.h"
#include "kernels/avx2/lookahead.h"
#include "kernels/avx2/sink.h"
#include "kernels/shared/twice.h"

enum { UNIT = 64, TILE_ROWS = 4 };

/* 16 k of 32 rows. Four rounds of the same shuffle transpose each half. */
LW_INLINE void transpose(const uint8_t *rows, size_t row_bytes, uint8_t *by_k) {
    __m256i lines[16], next[16];
    LW_UNROLL
    for (size_t i = 0; i < 16; i++)
        lines[i] = lw_join(lw_load16(rows + i * row_bytes), lw_load16(rows + (i + 16) * row_bytes));
    LW_UNROLL
    for (int round = 0; round < 4; round++) {
        LW_UNROLL
        for (size_t i = 0; i < 8; i++) {
            next[2 * i] = _mm256_unpacklo_epi8(lines[i], lines[i + 8]);
            next[2 * i + 1] = _mm256_unpackhi_epi8(lines[i], lines[i + 8]);
        }
        LW_UNROLL
        for (size_t i = 0; i < 16; i++)
            lines[i] = next[i];
    }
    LW_UNROLL
    for (size_t i = 0; i < 16; i++)
        lw_store32(by_k + i * UNIT, lines[i]);
}

/* A row takes 16 bytes more than it needs, which keeps rows out of each other's cache sets. */
static size_t padded_k(size_t k) {
    return (k + 15) / 16 * 16;
}

static size_t row_bytes_for(size_t k) {
    return padded_k(k) + 16;
}

static void pack_rows(const lw_byte_rows *rows, uint8_t *packed, size_t stride) {
    const size_t row_bytes = row_bytes_for(rows->k);
    for (size_t first = 0; first < rows->count; first += UNIT, packed += UNIT * stride) {
        lw_byte_rows unit = *rows;
        unit.data += (ptrdiff_t)first * rows->stride;
        unit.count = lw_min_size(UNIT, rows->count - first);
        lw_copy_rows_avx2(&unit, packed, row_bytes);
        for (size_t k = 0; k < rows->k; k += 16)
            for (size_t row = 0; row < unit.count; row += 32)
                transpose(packed + row * row_bytes + k, row_bytes, packed + UNIT * (row_bytes + k) + row);
    }
}

/* For one column and 32 rows, the vectors hold the even and then the odd rows of (0-7, 16-23), and then of
 * (8-15, 24-31). */
typedef struct column_sums {
    lw_sums32 of[16][UNIT / 32][4];
} column_sums;

/* The bytes of a panel, with K padded to 8. */
static size_t clipped_bytes(size_t k) {
    return (k + 7) / 8 * 128;
}

/* Finds a panel's corrections, and returns their count. It gets none if any would reach out of bounds. */
static size_t find_corrections(const lw_corrections *all, size_t panel, size_t k, const uint8_t **list) {
    const size_t end = lw_min_size((uint32_t)lw_load_i32(all->starts + 4 * panel + 4), all->count);
    const size_t first = lw_min_size((uint32_t)lw_load_i32(all->starts + 4 * panel), end),
                 count = end - first;
    *list = all->list + first * sizeof(lw_correction);
    __m128i most = _mm_setzero_si128();
    for (size_t i = 0; i < count; i++)
        most = _mm_max_epu16(most, lw_load16(*list + i * sizeof(lw_correction)));
    return _mm_cvtsi128_si64(_mm_subs_epu16(most, _mm_set1_epi16((int16_t)(8 * (k - 1))))) ? 0 : count;
}

/* Copies a panel, less its excesses. */
static void copy_clipped(const uint8_t *panel, size_t k, const uint8_t *list, size_t count,
                         uint8_t *clipped) {
    const size_t given = (k + 3) / 4 * 64;
    memset(clipped + clipped_bytes(k) - 64, 0, 64);
    for (size_t i = 0; i < given; i += 64) {
        const __m256i low = lw_load32(panel + i), high = lw_load32(panel + i + 32);
        lw_store32(clipped + i, low);
        lw_store32(clipped + i + 32, high);
    }
    const size_t bytes = count * sizeof(lw_correction);
    for (const uint8_t *next = list; next != list + bytes; next += sizeof(lw_correction)) {
        lw_look_ahead(&(lw_lookahead){.next = (uintptr_t)next + bytes}, 1); /* The next panel's list. */
        const __m128i k_times_8 = _mm_cvtepu16_epi32(lw_load16(next));
        const __m128i places = _mm_or_si128(_mm_slli_epi32(_mm_srli_epi32(k_times_8, 5), 6),
                                            _mm_srli_epi32(_mm_slli_epi32(k_times_8, 27), 30));
        const uint64_t pairs[] = {(uint64_t)_mm_cvtsi128_si64(places),
                                  (uint64_t)_mm_extract_epi64(places, 1)};
        uint8_t *column = clipped + (size_t)next[offsetof(lw_correction, column)] % 16 * 4;
        LW_UNROLL
        for (size_t i = 0; i < 4; i++)
            column[(uint32_t)(pairs[i / 2] >> i % 2 * 32)] -= next[offsetof(lw_correction, excess) + i];
    }
}

LW_INLINE void add_corrections(column_sums *sums, const uint8_t *by_k, const uint8_t *list, size_t count,
                               int halves) {
    for (const uint8_t *end = list + count * sizeof(lw_correction); list != end;
         list += sizeof(lw_correction)) {
        const uint8_t *lines[4];
        __m256i excess[2];
        LW_UNROLL
        for (size_t i = 0; i < 4; i++) {
            uint16_t k;
            memcpy(&k, list + offsetof(lw_correction, k_times_8) + 2 * i, sizeof k);
            lines[i] = by_k + (size_t)8 * k;
            excess[i / 2] =
                _mm256_broadcastw_epi16(_mm_loadu_si16(list + offsetof(lw_correction, excess) + i / 2 * 2));
        }
        const size_t column = list[offsetof(lw_correction, column)] % 16;
        LW_UNROLL
        for (size_t half = 0; half < (size_t)halves; half++) {
            const __m256i a = lw_load32(lines[0] + 32 * half), b = lw_load32(lines[1] + 32 * half);
            const __m256i c = lw_load32(lines[2] + 32 * half), d = lw_load32(lines[3] + 32 * half);
            const __m256i words[] = {
                _mm256_add_epi16(_mm256_maddubs_epi16(_mm256_unpacklo_epi8(a, b), excess[0]),
                                 _mm256_maddubs_epi16(_mm256_unpacklo_epi8(c, d), excess[1])),
                _mm256_add_epi16(_mm256_maddubs_epi16(_mm256_unpackhi_epi8(a, b), excess[0]),
                                 _mm256_maddubs_epi16(_mm256_unpackhi_epi8(c, d), excess[1]))};
            LW_UNROLL
            for (size_t i = 0; i < 2; i++) {
                sums->of[column][half][2 * i] += (lw_sums32)_mm256_madd_epi16(words[i], _mm256_set1_epi32(1));
                sums->of[column][half][2 * i + 1] += (lw_sums32)_mm256_srai_epi32(words[i], 16);
            }
        }
    }
}

/* Turns one vector of eight columns into eight rows. */
LW_INLINE void to_rows(const column_sums *sums, size_t v, size_t half, size_t vector,
                       lw_sums32 starts[UNIT][2]) {
    __m256i quads[2][4];
    LW_UNROLL
    for (size_t part = 0; part < 2; part++) {
        __m256i in[4];
        LW_UNROLL
        for (size_t i = 0; i < 4; i++)
            in[i] = (__m256i)sums->of[8 * v + 4 * part + i][half][vector];
        const __m256i low01 = _mm256_unpacklo_epi32(in[0], in[1]),
                      high01 = _mm256_unpackhi_epi32(in[0], in[1]);
        const __m256i low23 = _mm256_unpacklo_epi32(in[2], in[3]),
                      high23 = _mm256_unpackhi_epi32(in[2], in[3]);
        quads[part][0] = _mm256_unpacklo_epi64(low01, low23);
        quads[part][1] = _mm256_unpackhi_epi64(low01, low23);
        quads[part][2] = _mm256_unpacklo_epi64(high01, high23);
        quads[part][3] = _mm256_unpackhi_epi64(high01, high23);
    }
    LW_UNROLL
    for (size_t i = 0; i < 4; i++) {
        const size_t row = 32 * half + vector / 2 * 8 + vector % 2 + 2 * i;
        starts[row][v] = (lw_sums32)_mm256_permute2x128_si256(quads[0][i], quads[1][i], 0x20);
        starts[row + 16][v] = (lw_sums32)_mm256_permute2x128_si256(quads[0][i], quads[1][i], 0x31);
    }
}

/* What each sum of a unit starts from: its column's offset, and the excess times the inputs. */
LW_INLINE void find_starts(const uint8_t *by_k, const uint8_t *list, size_t count, const int32_t *offsets,
                           lw_sums32 starts[UNIT][2], int halves) {
    column_sums sums;
    for (size_t column = 0; column < 16; column++) {
        LW_UNROLL
        for (size_t i = 0; i < 4 * (size_t)halves; i++)
            sums.of[column][i / 4][i % 4] = (lw_sums32)lw_broadcast4(offsets + column);
    }
    add_corrections(&sums, by_k, list, count, halves);
    for (size_t i = 0; i < 4 * (size_t)halves; i++) {
        to_rows(&sums, 0, i / 4, i % 4, starts);
        to_rows(&sums, 1, i / 4, i % 4, starts);
    }
}

LW_INLINE void multiply_tile(lw_sums32 sums[][2], int rows, int vectors, const uint8_t *input,
                             size_t row_bytes, const uint8_t *weights, size_t bytes, lw_lookahead *ahead) {
    static const int16_t one_words[16]
        __attribute__((aligned(32))) = {1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1};
    const int16_t *ones = one_words;
    const uint8_t *const end = weights + bytes;
    do {
        __m256i first[2], second[2];
        LW_UNROLL
        for (ptrdiff_t v = 0; v < vectors; v++) {
            first[v] = lw_load32(weights + 32 * v);
            second[v] = lw_load32(weights + 64 + 32 * v);
            LW_PIN(first[v]);
            LW_PIN(second[v]);
        }
        lw_look_ahead(ahead, 1);
        LW_UNROLL
        for (size_t row = 0; row < (size_t)rows; row++) {
            const __m256i a = lw_broadcast4(input + row * row_bytes),
                          b = lw_broadcast4(input + row * row_bytes + 4);
            __m256i left[2], right[2];
            LW_UNROLL
            for (int v = 0; v < vectors; v++) {
                left[v] = _mm256_maddubs_epi16(a, first[v]);
                LW_PIN(left[v]);
            }
            LW_UNROLL
            for (int v = 0; v < vectors; v++) {
                right[v] = _mm256_maddubs_epi16(b, second[v]);
                LW_PIN(right[v]);
            }
            LW_UNROLL
            for (int v = 0; v < vectors; v++) {
                left[v] = _mm256_add_epi16(left[v], right[v]);
                LW_PIN(left[v]);
            }
            LW_UNROLL
            for (int v = 0; v < vectors; v++) {
                __asm__ volatile("" : "+r"(ones)); /* They stay in memory: no register is left. */
                sums[row][v] += (lw_sums32)_mm256_madd_epi16(left[v], lw_load32(ones));
                LW_PIN(sums[row][v]);
            }
        }
        input += 8;
        weights += 128;
    } while (weights != end);
}

LW_INLINE void multiply_rows(const lw_outlet *outlet, uint8_t *out, lw_sums32 starts[][2], int rows,
                             int vectors, const uint8_t *input, size_t k, const uint8_t *weights,
                             lw_lookahead *ahead) {
    lw_sums32 sums[TILE_ROWS][2];
    LW_UNROLL
    for (int i = 0; i < rows * vectors; i++)
        sums[i / vectors][i % vectors] = starts[i / vectors][i % vectors];
    multiply_tile(sums, rows, vectors, input, row_bytes_for(k), weights, clipped_bytes(k), ahead);
    lw_store_rows(outlet, out, sums, rows, vectors);
}

/* Whether int16 holds the sum of a lane's eight products in each 16 k, by the rule of clipped.h. That is
 * common where a whole tensor has one scale. */
static bool has_small_weights(const uint8_t *weights, size_t k) {
    const __m256i zero = _mm256_setzero_si256(), ones = _mm256_set1_epi8(1);
    __m256i over = zero;
    for (size_t at = 0; at < 16 * k && _mm256_testz_si256(over, over); at += 256)
        for (size_t half = 0; half < 64; half += 32) {
            __m256i positive = zero, total = zero;
            LW_UNROLL
            for (size_t quad = 0; quad < 4; quad++) {
                const __m256i bytes = lw_load32(weights + at + half + 64 * quad);
                positive =
                    _mm256_add_epi16(positive, _mm256_maddubs_epi16(ones, _mm256_max_epi8(bytes, zero)));
                total = _mm256_add_epi16(total, _mm256_maddubs_epi16(ones, bytes));
            }
            const __m256i most = _mm256_max_epi16(positive, _mm256_sub_epi16(positive, total));
            over = _mm256_or_si256(over, _mm256_subs_epu16(most, _mm256_set1_epi16(LW_CLIP_LIMIT)));
        }
    return _mm256_testz_si256(over, over);
}

/* Five multiplies for 128 products of such weights. The int16 sums take the registers, so the others stay in
 * memory. */
LW_INLINE void multiply_small(lw_sums32 sums[TILE_ROWS][2], const uint8_t *input, size_t k,
                              const uint8_t *weights, lw_lookahead *ahead) {
    const size_t row_bytes = row_bytes_for(k);
    for (const uint8_t *const end = input + k; input != end; input += 16, weights += 256) {
        __m256i words[TILE_ROWS][2];
        lw_look_ahead(ahead, 1);
        lw_look_ahead(ahead, 1);
        LW_UNROLL
        for (size_t quad = 0; quad < 4; quad++) {
            __m256i halves[] = {lw_load32(weights + 64 * quad), lw_load32(weights + 64 * quad + 32)};
            LW_PIN(halves[0]);
            LW_PIN(halves[1]);
            LW_UNROLL
            for (size_t i = 0; i < 2 * (size_t)TILE_ROWS; i++) {
                const __m256i pairs =
                    _mm256_maddubs_epi16(lw_broadcast4(input + i / 2 * row_bytes + 4 * quad), halves[i % 2]);
                words[i / 2][i % 2] = quad ? _mm256_add_epi16(words[i / 2][i % 2], pairs) : pairs;
                LW_PIN(words[i / 2][i % 2]);
            }
        }
        __asm__ volatile("" : "+r"(sums));
        LW_UNROLL
        for (size_t i = 0; i < 2 * (size_t)TILE_ROWS; i++)
            sums[i / 2][i % 2] += (lw_sums32)_mm256_madd_epi16(words[i / 2][i % 2], _mm256_set1_epi16(1));
    }
}

static __attribute__((noinline)) void multiply_small_panel(const lw_gemm_job *job, const lw_outlet *outlet,
                                                           const uint8_t *weights, lw_lookahead ahead) {
    for (size_t row = 0; row < job->rows; row += TILE_ROWS) {
        lw_sums32 sums[TILE_ROWS][2];
        LW_UNROLL
        for (size_t i = 0; i < 2 * (size_t)TILE_ROWS; i++)
            sums[i / 2][i % 2] = (lw_sums32)lw_load32(outlet->offsets + i % 2 * 8);
        const uint8_t *unit = job->input + (ptrdiff_t)(row - row % UNIT) * job->input_stride;
        multiply_small(sums, unit + row % UNIT * row_bytes_for(job->k), job->k, weights, &ahead);
        for (size_t i = 0; i < lw_min_size(TILE_ROWS, job->rows - row); i++)
            lw_store_rows(outlet, outlet->data + (ptrdiff_t)(row + i) * outlet->stride, sums + i, 1, 2);
    }
}

LW_INLINE void multiply_unit(const lw_outlet *outlet, uint8_t *out, lw_sums32 starts[UNIT][2], size_t rows,
                             int vectors, const uint8_t *unit, size_t k, const uint8_t *weights,
                             lw_lookahead *ahead) {
    size_t row = 0;
    for (; row + TILE_ROWS <= rows; row += TILE_ROWS, out += TILE_ROWS * outlet->stride)
        multiply_rows(outlet, out, starts + row, TILE_ROWS, vectors, unit + row * row_bytes_for(k), k,
                      weights, ahead);
    LW_UNROLL
    for (int last = 1; last < TILE_ROWS; last++)
        if (row + (size_t)last == rows)
            multiply_rows(outlet, out, starts + row, last, vectors, unit + row * row_bytes_for(k), k, weights,
                          ahead);
}

LW_SIMPLIFIED_TWICE(static __attribute__((noinline)), multiply_panel,
                    (const lw_gemm_job *job, const lw_outlet *outlet, size_t index, size_t step),
                    (job, outlet, index, step)) {
    const size_t k = job->k;
    const uint8_t *list, *weights = job->panels + index * job->panel_bytes;
    const size_t count = find_corrections(job->corrections, index, k, &list);
    lw_lookahead ahead = {(uintptr_t)weights + job->panel_bytes, step};
    if (!count && job->rows >= UNIT && k % 16 == 0 && outlet->columns > 8 && has_small_weights(weights, k)) {
        multiply_small_panel(job, outlet, weights, ahead);
        return;
    }
    if (count || (k + 3) / 4 % 2) {
        copy_clipped(weights, k, list, count, job->work);
        weights = job->work;
    }
    lw_sums32 starts[UNIT][2];
    for (size_t i = 0; !count && i < 2 * lw_min_size(UNIT, job->rows); i++)
        starts[i / 2][i % 2] = (lw_sums32)lw_load32(outlet->offsets + i % 2 * 8);
    for (size_t first = 0; first < job->rows; first += UNIT) {
        const uint8_t *unit = job->input + (ptrdiff_t)first * job->input_stride,
                      *by_k = unit + UNIT * row_bytes_for(k);
        const size_t rows = lw_min_size(UNIT, job->rows - first);
        uint8_t *out = outlet->data + (ptrdiff_t)first * outlet->stride;
        if (count && rows > 32)
            find_starts(by_k, list, count, outlet->offsets, starts, 2);
        else if (count)
            find_starts(by_k, list, count, outlet->offsets, starts, 1);
        if (outlet->columns > 8)
            multiply_unit(outlet, out, starts, rows, 2, unit, k, weights, &ahead);
        else
            multiply_unit(outlet, out, starts, rows, 1, unit, k, weights, &ahead);
    }
}

static void multiply(const lw_gemm_job *job) {
    const size_t tiles = (job->rows + TILE_ROWS - 1) / TILE_ROWS, used_per_octet = 128;
    const size_t step = lw_min_size((used_per_octet + tiles - 1) / tiles, 64);
    lw_outlet outlet = lw_open_outlet(&job->sink, job->columns);
    for (size_t column = 0; column < job->columns; column += 16, lw_next_panel(&outlet))
        multiply_panel(job, &outlet, column / 16, step);
}

const lw_clipped_kernel lw_clipped_avx2 = {
    .gemm =
        {
            .features = LW_FEATURES(AVX2),
            .name = "gemm_clipped_avx2",
            .tile_rows = TILE_ROWS,
            .unit_rows = UNIT,
            .tile_columns = 16,
            .panel_columns = 16,
            .k_group = 4,
            .k_align = 16,
            .bytes_per_k = 2,
            .row_extra = 16,
            .work_per_k = 16,
            .macs_per_ns = 100,
            .pack_rows = pack_rows,
            .multiply = multiply,
        },
    .tag = 0x32504c43, /* "CLP2" */
    .least_rows = 12,
    .least_k = 96,
    .most_k = LW_CLIP_MOST_K,
    .room = lw_correction_room,
    .clip = lw_clip_panel_avx2,
};
