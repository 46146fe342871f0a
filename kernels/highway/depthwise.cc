/* Two int16 taps per lane: inputs are at most 255, and so are weights less their zero point. */
extern "C" {
#include "kernels/depthwise.h"
}
#include "kernels/highway/sink.h"

#define LANE_TAPS 2

namespace {

using V = Vec<Words>;
constexpr Words d;

/* Vectors of unknown size cannot be members, so staging passes positions as plain arrays. */
struct position {
    alignas(16) int32_t lanes[LW_BLOCK_CHANNELS];
};

/* Runs the statement for the lanes from each `n` on. */
#define EACH_VECTOR(statement)                                                                               \
    LW_UNROLL                                                                                                \
    for (size_t part = 0; part < LW_BLOCK_CHANNELS / 4; part++)                                              \
        if (const size_t n = part * Lanes(d); n < LW_BLOCK_CHANNELS)                                         \
    statement

#define POSITION_OF(vector)                                                                                  \
    position made;                                                                                           \
    EACH_VECTOR(store(d, made.lanes + n, vector));                                                           \
    return made

LW_INLINE V widen(const uint8_t *bytes) {
    return PromoteTo(d, load(Rebind<uint8_t, Words>(), bytes));
}

LW_INLINE void store_position(uint8_t *target, const position &from) {
    EACH_VECTOR(store(d, target + 4 * n, load(d, from.lanes + n)));
}

LW_INLINE position splat_lane(uint32_t lane) {
    POSITION_OF(Set(d, static_cast<int32_t>(lane)));
}

LW_INLINE position xor_positions(const position &a, const position &b) {
    POSITION_OF(Xor(load(d, a.lanes + n), load(d, b.lanes + n)));
}

LW_INLINE position interleave(const uint8_t *const rows[LANE_TAPS]) {
    POSITION_OF(Or(widen(rows[0] + n), ShiftLeft<16>(widen(rows[1] + n))));
}

LW_INLINE position shuffle_for(const uint8_t *firsts, size_t plane) {
    const uint8_t *const twice[] = {firsts, firsts};
    const position each = interleave(twice);
    POSITION_OF(Add(load(d, each.lanes + n), Set(d, static_cast<int32_t>(0x80018000 + plane * 0x00020002))));
}

LW_INLINE position load_windows(const uint8_t *pixel, const uint8_t *windows) {
    position made;
    LW_UNROLL
    for (size_t i = 0; i < 4; i++)
        store(Bytes16(), made.lanes + 4 * i, load(Bytes16(), pixel + windows[i]));
    return made;
}

LW_INLINE position shuffle(const position &windows, const position &by) {
    POSITION_OF(TableLookupBytesOr0(load(d, windows.lanes + n), load(d, by.lanes + n)));
}

LW_INLINE V less_zeros(V lanes, const int32_t *zeros, size_t count) {
    const RepartitionToNarrow<Words> halves;
    const V zero = zeros ? And(load(d, zeros), Set(d, 0xffff)) : Zero(d);
    const V both = count == 2 ? Or(zero, ShiftLeft<16>(zero)) : zero;
    return BitCast(d, Sub(BitCast(halves, signed_pairs<false>(lanes)), BitCast(halves, both)));
}

LW_INLINE position to_weights(const position &bytes, const int32_t *zeros, size_t count) {
    POSITION_OF(less_zeros(load(d, bytes.lanes + n), zeros ? zeros + n : nullptr, count));
}

} // namespace

#include "kernels/shared/staging_template.h"

namespace {

#define EACH_PIXEL(X) X(0) X(1) X(2) X(3)
#define START(i) V sums##i = load(d, job.sink.offsets + n);
#define ADD(i)                                                                                               \
    if ((i) < pixels)                                                                                        \
        sums##i = Add(sums##i, dot_pairs(load(d, first + (i) * job.pixel_step), weights));
#define SINK(i)                                                                                              \
    if ((i) < pixels)                                                                                        \
        sink_vector(d, job.sink, out + (i) * job.sink.stride, n, job.channels, sums##i);

template <int pixels> LW_INLINE void multiply_pixels(const lw_depthwise_job &job, size_t line, size_t pixel) {
    const uint8_t *staged = job.staged + line * job.line_step + pixel * job.pixel_step;
    uint8_t *out = job.sink.data + static_cast<ptrdiff_t>(line) * job.line_stride +
                   static_cast<ptrdiff_t>(pixel) * job.sink.stride;
    for (size_t n = 0; n < job.channels; n += Lanes(d)) {
        EACH_PIXEL(START)
        for (size_t tap = 0; tap < job.tap_count; tap++) {
            const uint8_t *first = staged + job.taps[tap].offset + 4 * n;
            const V weights = load(d, job.work + tap * LW_POSITION_BYTES + 4 * n);
            EACH_PIXEL(ADD)
        }
        EACH_PIXEL(SINK)
    }
}

void multiply(const lw_depthwise_job *shared) {
    const lw_depthwise_job job = *shared;
    prepare_weights(shared);
    for (size_t line = 0; line < job.lines; line++) {
        size_t pixel = 0;
        for (; pixel + 4 <= job.pixels; pixel += 4)
            multiply_pixels<4>(job, line, pixel);
        for (; pixel < job.pixels; pixel++)
            multiply_pixels<1>(job, line, pixel);
    }
}

} // namespace

constexpr lw_depthwise_kernel lw_depthwise_highway = {
    LW_FEATURES(HIGHWAY), "depthwise_highway", LANE_TAPS, false, 10, pack_rows, pack_groups, multiply};
