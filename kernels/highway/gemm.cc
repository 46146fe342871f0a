/* GEMM on int16 pairs, from the panels that the other x86 tiers store: [k / 4][16 columns][4] int8.
 *
 * A packed row holds each four inputs as int16, in the order 0, 2, 1, 3. Two shifts split a panel's bytes the
 * same way, so panels are read as they are, which suits a single row as well as many. */
extern "C" {
#include "kernels/gemm.h"
}
#include "kernels/highway/sink.h"

namespace {

enum : uint8_t { TILE_ROWS = 4, PANEL_COLUMNS = 16 };

/* A tile is two vectors wide, within a panel. */
using Columns = CappedTag<int32_t, PANEL_COLUMNS / 2>;
using V = Vec<Columns>;
constexpr Columns d;

void pack_rows(const lw_byte_rows *shared, uint8_t *packed, size_t stride) {
    const lw_byte_rows rows = *shared;
    const Bytes16 bytes;
    const Repartition<uint16_t, Bytes16> halves;
    for (size_t row = 0; row < rows.count; row++, packed += stride) {
        const uint8_t *source = rows.data + static_cast<ptrdiff_t>(row) * rows.stride;
        for (size_t k = 0; k < rows.k; k += 16) {
            const auto inputs =
                BitCast(halves, Xor(load_up_to(bytes, source + k, rows.k - k), Set(bytes, rows.flip)));
            auto even = BitCast(bytes, And(inputs, Set(halves, 0xff))),
                 odd = BitCast(bytes, ShiftRight<8>(inputs));
            zip<uint32_t>(even, odd);
            store(bytes, packed + 2 * k, even);
            store(bytes, packed + 2 * k + 16, odd);
        }
    }
}

/* Keeps GCC from reordering the products, which would spill. */
#if HWY_ARCH_X86
#define PIN(vector) __asm__ volatile("" : "+x"((vector).raw))
#else
#define PIN(vector)
#endif

LW_INLINE void add_pair(V &left, V &right, const uint8_t *pair, V left_weights, V right_weights) {
    const V inputs = Set(d, lw_load_i32(__builtin_assume_aligned(pair, 4)));
    left = Add(left, dot_pairs(inputs, left_weights));
    right = Add(right, dot_pairs(inputs, right_weights));
    PIN(left);
    PIN(right);
}

LW_INLINE void sink_row(const lw_gemm_job &job, size_t row, size_t column, V left, V right) {
    uint8_t *out = job.sink.data + static_cast<ptrdiff_t>(row) * job.sink.stride;
    sink_vector(d, job.sink, out, column, job.columns, left);
    if (column + Lanes(d) < job.columns)
        sink_vector(d, job.sink, out, column + Lanes(d), job.columns, right);
}

#define EACH_ROW(X) X(0) X(1) X(2) X(3)
#define START(i) V left##i = load(d, offsets), right##i = load(d, offsets + Lanes(d));
#define ADD(i)                                                                                               \
    if ((i) < rows)                                                                                          \
        add_pair(left##i, right##i, pair + (i) * job.input_stride, left, right);
#define SINK(i)                                                                                              \
    if ((i) < rows)                                                                                          \
        sink_row(job, row + (i), column, left##i, right##i);

template <int rows> LW_INLINE void multiply_tile(const lw_gemm_job &job, size_t row, size_t column) {
    const int32_t *offsets = job.sink.offsets + column;
    const uint8_t *weights =
        job.panels + column / PANEL_COLUMNS * job.panel_bytes + column % PANEL_COLUMNS * 4;
    const uint8_t *pair = job.input + static_cast<ptrdiff_t>(row) * job.input_stride;
    EACH_ROW(START)
    for (size_t k = 0; k < job.k; k += 4) {
        const uint8_t *quad = weights + k * PANEL_COLUMNS;
        const V left_bytes = load(d, quad), right_bytes = load(d, quad + 4 * Lanes(d));
        V left = signed_pairs<false>(left_bytes), right = signed_pairs<false>(right_bytes);
        EACH_ROW(ADD)
        pair += 4;
        left = signed_pairs<true>(left_bytes);
        right = signed_pairs<true>(right_bytes);
        EACH_ROW(ADD)
        pair += 4;
    }
    EACH_ROW(SINK)
}

void multiply(const lw_gemm_job *shared) {
    const lw_gemm_job job = *shared;
    for (size_t column = 0; column < job.columns; column += 2 * Lanes(d)) {
        size_t row = 0;
        for (; row + TILE_ROWS <= job.rows; row += TILE_ROWS)
            multiply_tile<TILE_ROWS>(job, row, column);
        if (job.rows - row == 3)
            multiply_tile<3>(job, row, column);
        else if (job.rows - row == 2)
            multiply_tile<2>(job, row, column);
        else if (job.rows - row == 1)
            multiply_tile<1>(job, row, column);
    }
}

void sum_rows(const lw_byte_rows *shared, int32_t *sums) {
    const lw_byte_rows rows = *shared;
    const CappedTag<uint8_t, 64> bytes;
    const Repartition<uint64_t, decltype(bytes)> wide;
    for (size_t row = 0; row < rows.count; row++) {
        const uint8_t *source = rows.data + static_cast<ptrdiff_t>(row) * rows.stride;
        auto sum = Zero(wide);
        for (size_t k = 0; k < rows.k; k += Lanes(bytes))
            sum = Add(sum, SumsOf8(Xor(load_up_to(bytes, source + k, rows.k - k, rows.flip),
                                       Set(bytes, rows.flip))));
        sums[row] = static_cast<int32_t>(GetLane(SumOfLanes(wide, sum)));
    }
}

constexpr lw_gemm_kernel describe() {
    lw_gemm_kernel kernel = {};
    kernel.features = LW_FEATURES(HIGHWAY);
    kernel.name = "gemm_4x16_highway";
    kernel.tile_rows = TILE_ROWS;
    kernel.tile_columns = kernel.panel_columns = PANEL_COLUMNS;
    kernel.k_group = 4;
    kernel.k_align = 16;
    kernel.bytes_per_k = 2;
    kernel.macs_per_ns = 25;
    kernel.pack_rows = pack_rows;
    kernel.multiply = multiply;
    return kernel;
}

} // namespace

constexpr lw_gemm_kernel lw_gemm_4x16_highway = describe();
constexpr lw_row_sums_kernel lw_row_sums_highway = {LW_TIER_HIGHWAY, sum_rows};
