/* The least and the greatest of int32 and of floats. */
extern "C" {
#include "kernels/range.h"
}
#include "kernels/highway/vectors.h"

namespace {

constexpr Words d;
constexpr Floats floats;

lw_range range(const uint8_t *values, size_t count) {
    if (count < Lanes(d))
        return lw_range_scalar.range(values, count);
    auto least = load(d, values + 4 * (count - Lanes(d))), most = least;
    for (size_t i = 0; i + Lanes(d) < count; i += Lanes(d)) {
        least = Min(least, load(d, values + 4 * i));
        most = Max(most, load(d, values + 4 * i));
    }
    return {GetLane(MinOfLanes(d, least)), GetLane(MaxOfLanes(d, most))};
}

/* Comparisons leave out NaNs, and -0. */
lw_extremes extremes(const uint8_t *values, size_t count) {
    auto least = Zero(floats), most = least;
    for (size_t i = 0; i < count; i += Lanes(floats)) {
        const auto value = load_up_to(floats, values + 4 * i, count - i);
        least = Min(least, IfThenElseZero(Lt(value, Zero(floats)), value));
        most = Max(most, IfThenElseZero(Gt(value, Zero(floats)), value));
    }
    return {GetLane(MinOfLanes(floats, least)), GetLane(MaxOfLanes(floats, most))};
}

} // namespace

constexpr lw_range_kernel lw_range_highway = {LW_TIER_HIGHWAY, range};
constexpr lw_extremes_kernel lw_extremes_highway = {LW_TIER_HIGHWAY, extremes};
