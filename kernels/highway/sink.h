/* A lw_sink, a vector at a time. */
#ifndef LW_KERNELS_HIGHWAY_SINK_H
#define LW_KERNELS_HIGHWAY_SINK_H

#include "kernels/highway/vectors.h"
#include "kernels/output.h"

/* `sums` has its offsets already, and starts at `column`, which is below `end`. */
template <class D>
LW_INLINE void sink_vector(D d, const lw_sink &sink, uint8_t *row, size_t column, size_t end, Vec<D> sums) {
    const RebindToFloat<D> floats;
    if (!sink.scales) {
        store(d, row + 4 * column, sums);
        return;
    }
    /* In the low byte, adding the flip is the same as XOR. */
    const auto bytes = round_between(Mul(ConvertTo(floats, sums), load(floats, sink.scales + column)),
                                     Set(floats, static_cast<float>(sink.low - sink.zero_point)),
                                     Set(floats, static_cast<float>(sink.high - sink.zero_point)),
                                     Set(d, sink.zero_point + sink.flip));
    store_low_bytes(d, row + column, bytes, end - column);
}

#endif
