/* The vector form of kernels/scalar/fold.c for 8 and 16 bits, on kernels/shared/integer_lanes.h.
 *
 * The least value is the complement of the greatest complement. For an index, each value goes to the upper
 * half of its lane and the complement of its tap's number to the lower, so that the greatest lane has both.
 */

enum { MOST_NUMBERED_TAPS = 1 << 16 };

LW_INLINE ints no_taps(lw_fold_kind kind) {
    return spread_int(kind == LW_FOLD_SUM ? 0 : INT32_MIN);
}

LW_INLINE ints take_tap(ints total, ints values, ints flip, ints numbers, lw_fold_kind kind) {
    if (kind == LW_FOLD_SUM)
        return (ints)((words)total + (words)values);
    values ^= flip;
    return max_ints(total, kind == LW_FOLD_INDEX ? (ints)((words)values << 16) | (numbers ^ 0xffff) : values);
}

LW_INLINE ints finished(ints total, ints flip, lw_fold_kind kind) {
    return kind == LW_FOLD_INDEX ? ~total & 0xffff : total ^ flip;
}

/* A unit is one vector of one pixel's channels. Several share a pass over the taps. */
enum { UNITS = 4 };

// NOLINTBEGIN(bugprone-macro-parentheses): the argument names a new variable
#define FOR_UNITS(unit)                                                                                      \
    LW_UNROLL                                                                                                \
    for (int unit = 0; (unit) < UNITS; (unit)++)
// NOLINTEND(bugprone-macro-parentheses)

/* `in` are the units' first taps, and `first` is the line's offset from them. */
LW_INLINE void take_line(const lw_fold *fold, const uint8_t *const *in, ptrdiff_t first, int32_t number,
                         ints *total, lw_fold_kind kind, uint32_t dtype) {
    const ints flip = spread_int(-fold->least);
    for (size_t left = fold->taps[0]; left; left--, first += fold->strides[0], number++)
        FOR_UNITS (unit)
            total[unit] =
                take_tap(total[unit], load_ints(dtype, in[unit] + first), flip, spread_int(number), kind);
}

/* A pixel's last unit overlaps the one before it, and spare units repeat the last of all. Only the common
 * cases get a loop with constant arguments. */
static void fold_across(const lw_fold *restrict fold, int32_t *totals) {
    const lw_fold_kind kind = fold->kind;
    const size_t width = lw_integer_bytes(fold->dtype), last = fold->channels - LANES;
    const uint8_t *pixel = fold->in;
    for (size_t left = fold->pixels, channel = 0; left;) {
        const uint8_t *in[UNITS];
        int32_t *out[UNITS];
        ints total[UNITS];
        FOR_UNITS (unit) {
            in[unit] = pixel + channel * width, out[unit] = totals + channel, total[unit] = no_taps(kind);
            if (channel < last)
                channel = lw_min_size(channel + LANES, last);
            else if (left > 1)
                left--, channel = 0, pixel += fold->pixel_step, totals += fold->channels;
            else
                left = 0;
        }
        for (size_t line = 0; line < fold->lines; line++) {
            const ptrdiff_t first = lw_line_offset(fold, line);
            if (kind == LW_FOLD_SUM && fold->dtype == LW_INT8)
                take_line(fold, in, first, 0, total, LW_FOLD_SUM, LW_INT8);
            else if (kind == LW_FOLD_SUM && fold->dtype == LW_INT16)
                take_line(fold, in, first, 0, total, LW_FOLD_SUM, LW_INT16);
            else if (kind == LW_FOLD_EXTREME && fold->dtype == LW_INT16)
                take_line(fold, in, first, 0, total, LW_FOLD_EXTREME, LW_INT16);
            else
                take_line(fold, in, first, (int32_t)(line * fold->taps[0]), total, kind, fold->dtype);
        }
        FOR_UNITS (unit)
            store_ints(LW_INT32, (uint8_t *)out[unit], finished(total[unit], spread_int(-fold->least), kind));
    }
}

/* For one channel, whose lines are contiguous. A line's last vector overlaps the one before it, which only a
 * sum minds. */
static void fold_along(const lw_fold *restrict fold, int32_t *totals) {
    const lw_fold_kind kind = fold->kind;
    const uint32_t dtype = fold->dtype;
    const size_t width = lw_integer_bytes(dtype), last = fold->taps[0] - LANES;
    const ints flip = spread_int(-fold->least);
    const ints fresh = (ints)(lane_numbers() >= (int32_t)(kind == LW_FOLD_SUM ? -last % LANES : 0));
    for (ptrdiff_t pixel = 0; pixel < (ptrdiff_t)fold->pixels; pixel++) {
        ints total = no_taps(kind);
        for (size_t line = 0; line < fold->lines; line++) {
            const uint8_t *in = fold->in + pixel * fold->pixel_step + lw_line_offset(fold, line);
            const words numbers = (words)lane_numbers() + (uint32_t)(line * fold->taps[0]);
            for (size_t at = 0; at < last; at += LANES)
                total = take_tap(total, load_ints(dtype, in + at * width), flip,
                                 (ints)(numbers + (uint32_t)at), kind);
            total = take_tap(total, load_ints(dtype, in + last * width) & fresh, flip,
                             (ints)(numbers + (uint32_t)last), kind);
        }
        totals[pixel] = kind == LW_FOLD_SUM ? sum_of_int_lanes(total)
                                            : finished(spread_int(greatest_int_lane(total)), flip, kind)[0];
    }
}

static void fold_integers(const lw_fold *fold, int32_t *totals) {
    const size_t width = lw_integer_bytes(fold->dtype);
    const bool along = fold->channels == 1 && fold->strides[0] == (ptrdiff_t)width;
    uintptr_t bits = (uintptr_t)fold->in | (uintptr_t)fold->pixel_step;
    for (unsigned axis = 0; axis < fold->rank; axis++)
        bits |= (uintptr_t)fold->strides[axis];
    if (width > 2 || (along ? fold->taps[0] : fold->channels) < LANES || !can_access(fold->dtype, bits) ||
        (fold->kind == LW_FOLD_INDEX && fold->lines * fold->taps[0] > MOST_NUMBERED_TAPS))
        NARROWER(fold).run(fold, totals);
    else if (along)
        fold_along(fold, totals);
    else
        fold_across(fold, totals);
}
