/* Packs panels of [k / 4][16 columns][4], in blocks of 16 by 16 weights. */
extern "C" {
#include "kernels/gemm.h"
}
#include "kernels/highway/vectors.h"

namespace {

enum : uint8_t { SIDE = 16, QUAD_BYTES = 64 };
constexpr Bytes16 line;

/* A block's lines run along k or along the columns. Only its first `quads` fours of k are stored. */
template <bool along_k>
LW_INLINE void pack_block(const uint8_t *source, ptrdiff_t stride, uint8_t flip, size_t quads,
                          uint8_t *target) {
    const auto flips = Set(line, flip);
    for (size_t group = 0; group < (along_k ? 4 : quads); group++) {
        const uint8_t *first = source + static_cast<ptrdiff_t>(4 * group) * stride;
        auto a = Xor(load(line, first), flips), b = Xor(load(line, first + stride), flips);
        auto c = Xor(load(line, first + 2 * stride), flips), d = Xor(load(line, first + 3 * stride), flips);
        zip_four<hwy::UnsignedFromSize<along_k ? 4 : 1>>(a, b, c, d);
        uint8_t *place = target + group * (along_k ? SIDE : QUAD_BYTES);
        const size_t step = along_k ? QUAD_BYTES : SIDE, count = along_k ? quads : 4;
        store(line, place, a);
        if (count > 1)
            store(line, place + step, b);
        if (count > 2)
            store(line, place + 2 * step, c);
        if (count > 3)
            store(line, place + 3 * step, d);
    }
}

/* A block at an edge is first copied, among bytes that the flip turns to zero. */
template <bool along_k> LW_INLINE void pack_panel(const lw_panels_job &job, size_t column, uint8_t *panel) {
    const ptrdiff_t stride = along_k ? job.column_stride : job.k_stride;
    const size_t width = lw_min_size(job.columns - column, SIDE);
    for (size_t k = 0; k < job.k; k += SIDE) {
        const size_t depth = lw_min_size(job.k - k, SIDE);
        const uint8_t *source = job.weights + static_cast<ptrdiff_t>(k) * job.k_stride +
                                static_cast<ptrdiff_t>(column) * job.column_stride;
        if (width == SIDE && depth == SIDE) {
            pack_block<along_k>(source, stride, job.flip, 4, panel + k * SIDE);
            continue;
        }
        uint8_t block[SIDE * SIDE];
        memset(block, job.flip, sizeof block);
        for (size_t i = 0; i < (along_k ? width : depth); i++)
            memcpy(block + i * SIDE, source + static_cast<ptrdiff_t>(i) * stride, along_k ? depth : width);
        pack_block<along_k>(block, SIDE, job.flip, (depth + 3) / 4, panel + k * SIDE);
    }
}

void add_sums(const uint8_t *panel, size_t depth, uint8_t *sums) {
    const Words d;
    const RepartitionToNarrow<Words> halves;
    for (size_t n = 0; n < SIDE; n += Lanes(d)) {
        auto sum = load(d, sums + 4 * n);
        for (size_t k = 0; k < depth; k += 4) {
            const auto bytes = load(d, panel + k * SIDE + 4 * n);
            const auto pairs =
                Add(BitCast(halves, signed_pairs<false>(bytes)), BitCast(halves, signed_pairs<true>(bytes)));
            sum = Add(sum, dot_pairs(BitCast(d, pairs), Set(d, 0x00010001)));
        }
        store(d, sums + 4 * n, sum);
    }
}

void pack(const lw_panels_job *shared) {
    const lw_panels_job job = *shared;
    for (size_t column = 0; column < job.columns; column += SIDE) {
        uint8_t *panel = job.panels + column / SIDE * job.panel_bytes;
        if (job.k_stride == 1)
            pack_panel<true>(job, column, panel);
        else
            pack_panel<false>(job, column, panel);
        add_sums(panel, job.k, job.sums + 4 * column);
    }
}

} // namespace

constexpr lw_panels_kernel lw_panels_16x4_highway = {LW_TIER_HIGHWAY, SIDE, 4, pack};
