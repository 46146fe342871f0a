/* The routines that every tier builds from a few steps on lanes of int32. A tier defines, before it includes
 * this:
 *
 *   OF_TIER(name)       name_<tier>
 *   COPY                its routine for copies
 *   ints, LANES         a vector, on which + - * & ^ << and >> work
 *   lanes, first_lanes  a set of lanes, and the first so many, or all
 *   load, store         of integers.h's dtypes. Other lanes load 0, and are not stored
 *   spread, greater, lesser, where_negative, add_saturating, wrapping_product, wrapping_difference
 *   add_lanes, greatest_lane         fold a set of lanes into a scalar
 *   look_up_words, look_up_halves    take an index in each lane
 *   rescaler, rescaler_of, rescale   as lw_double_round does, for any pair
 *   rescale_each                     by a pair for each lane, with one rounding or two
 *   within_int16                     saturates
 *   finish_rows                      does an lw_finish_job, with one rounding or two
 *   pick                             the greater or the lesser of two rows of int8 or int16
 *   dot, shift_down                  see their one use, in SVDF */
#include "kernels/int16_layer.h"
#include "kernels/shared/fixed_point.h"

LW_INLINE ints clamped(ints values, int32_t low, int32_t high) {
    return lesser(greater(values, spread(low)), spread(high));
}

#include "kernels/shared/routine_integers_template.h"
#include "kernels/shared/routine_softmax_template.h"
#include "kernels/shared/routine_wide_template.h"

#include "kernels/shared/routine_recurrent_template.h"
