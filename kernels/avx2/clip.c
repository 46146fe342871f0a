/* Lists the corrections that clipped.h describes. */
#include "kernels/avx2/bytes.h"
#include "kernels/avx2/clipped.h"

/* For 64 rows on Zen 3, against the kernel in gemm.c. */
enum { CYCLES_SAVED_PER_K = 10, CYCLES_PER_CORRECTION = 15, CYCLES_PER_UNIT = 700 };

/* Each column fills one correction at a time. Finished ones are listed as they come, which mixes the columns,
 * so that the kernel seldom waits for a sum that it has just stored. */
typedef struct corrections {
    uint8_t *list;
    size_t count, room;
    struct {
        lw_correction correction;
        int used, magnitudes[2]; /* Of the positive excesses, and of the negative ones. */
    } open[16];
} corrections;

static void close_correction(corrections *all, size_t column) {
    lw_correction *correction = &all->open[column].correction;
    correction->column = (uint32_t)column;
    if (all->count < all->room)
        memcpy(all->list + all->count * sizeof *correction, correction, sizeof *correction);
    all->count++;
    memset(&all->open[column], 0, sizeof all->open[column]);
}

static void add_excess(corrections *all, size_t column, size_t k, int magnitude, bool negative) {
    if (all->open[column].used == 4 || all->open[column].magnitudes[negative] + magnitude > LW_CLIP_LIMIT)
        close_correction(all, column);
    const int place = all->open[column].used++;
    all->open[column].magnitudes[negative] += magnitude;
    all->open[column].correction.k_times_8[place] = (uint16_t)(8 * k);
    all->open[column].correction.excess[place] = (int8_t)(negative ? -magnitude : magnitude);
}

/* Takes `surplus` off the weights of one sign in an int16 lane of an octet, the largest first. */
static void clip_lane(corrections *all, int8_t *octet, size_t first_k, size_t lane, int surplus,
                      bool negative) {
    const int sign = negative ? -1 : 1;
    int8_t *const weights = octet + 2 * lane;
    while (surplus > 0) {
        int best = 0; /* A magnitude, and below it which of the four has it. */
        LW_UNROLL
        for (int i = 0; i < 4; i++) {
            const int candidate = sign * weights[i / 2 * 64 + i % 2] * 4 + i;
            best = candidate > best ? candidate : best;
        }
        const size_t quad = (size_t)best >> 1 & 1, within = (size_t)best & 1;
        const int taken = surplus < best >> 2 ? surplus : best >> 2;
        weights[64 * quad + within] = (int8_t)(weights[64 * quad + within] - sign * taken);
        add_excess(all, lane / 2, first_k + 4 * quad + lane % 2 * 2 + within, taken, negative);
        surplus -= taken;
    }
}

LW_INLINE void clip_octet(corrections *all, const uint8_t *octet, size_t first_k) {
    const __m256i zero = _mm256_setzero_si256(), ones = _mm256_set1_epi8(1),
                  limit = _mm256_set1_epi16(LW_CLIP_LIMIT);
    int16_t surplus[64]; /* 32 lanes' positive weights, and then their negative ones. */
    __m256i over[4];
    LW_UNROLL
    for (size_t half = 0; half < 2; half++) {
        const __m256i first = lw_load32(octet + 32 * half), second = lw_load32(octet + 64 + 32 * half);
        const __m256i positive = _mm256_add_epi16(_mm256_maddubs_epi16(ones, _mm256_max_epi8(first, zero)),
                                                  _mm256_maddubs_epi16(ones, _mm256_max_epi8(second, zero)));
        const __m256i total =
            _mm256_add_epi16(_mm256_maddubs_epi16(ones, first), _mm256_maddubs_epi16(ones, second));
        over[half] = _mm256_subs_epu16(positive, limit);
        over[half + 2] = _mm256_subs_epu16(_mm256_sub_epi16(positive, total), limit);
    }
    const __m256i any = _mm256_or_si256(_mm256_or_si256(over[0], over[1]), _mm256_or_si256(over[2], over[3]));
    if (_mm256_testz_si256(any, any))
        return;
    int8_t clipped[128];
    memcpy(clipped, octet, sizeof clipped);
    uint64_t lanes = 0;
    LW_UNROLL
    for (size_t sign = 0; sign < 2; sign++) {
        lw_store32(surplus + 32 * sign, over[2 * sign]);
        lw_store32(surplus + 32 * sign + 16, over[2 * sign + 1]);
        const __m256i bytes =
            _mm256_permute4x64_epi64(_mm256_packs_epi16(over[2 * sign], over[2 * sign + 1]), 0xd8);
        lanes |= (uint64_t)(uint32_t)_mm256_movemask_epi8(_mm256_cmpgt_epi8(bytes, zero)) << 32 * sign;
    }
    for (; lanes; lanes &= lanes - 1) {
        const size_t index = (size_t)__builtin_ctzll(lanes);
        clip_lane(all, clipped, first_k, index % 32, surplus[index], index >= 32);
    }
}

size_t lw_clip_panel_avx2(const uint8_t *panel, size_t k, uint8_t *list, int64_t *gain) {
    corrections all = {.list = list, .room = lw_correction_room(k)};
    size_t first = 0;
    for (; first + 4 < k && all.count <= all.room; first += 8)
        clip_octet(&all, panel + 16 * first, first);
    if (first < k) {
        uint8_t last[128] = {0};
        memcpy(last, panel + 16 * first, 64);
        clip_octet(&all, last, first);
    }
    for (size_t column = 0; column < 16; column++)
        if (all.open[column].used)
            close_correction(&all, column);
    *gain += (int64_t)k * CYCLES_SAVED_PER_K - (int64_t)all.count * CYCLES_PER_CORRECTION -
             (all.count ? CYCLES_PER_UNIT : 0);
    return all.count;
}
