/* Views that move, repeat or select axes. */
#include <lanewise/views.h>

#include "abi/base/checked.h"
#include "abi/describe/frame.h"

lw_status lw_slice(const lw_tensor *tensor, uint32_t axis, int64_t start, int64_t count, int64_t step,
                   lw_tensor *view, lw_error *error) {
    const lw_report report = {error, "slice"};
    lw_frame frame;
    LW_TRY(lw_frame_open(&frame, tensor, &report));
    if (axis >= frame.rank)
        return LW_REFUSE(&report, "axis is %u, but the rank is %u", (unsigned)axis, (unsigned)frame.rank);
    if (step == 0)
        return LW_REFUSE(&report, "step is 0; to repeat an element, broadcast");
    if (count < 0)
        return LW_REFUSE(&report, "count is %lld, but must not be negative", (long long)count);
    lw_frame_axis *cut = &frame.axes[axis];
    const int64_t reach = lw_product(lw_magnitude(step), lw_max(count - 1, 0));
    if (start < 0 || start > cut->size - (count > 0) ||
        (count && reach > (step < 0 ? start : cut->size - 1 - start)))
        return LW_REFUSE(&report, "start %lld, count %lld and step %lld leave axis %u, which has size %lld",
                         (long long)start, (long long)count, (long long)step, (unsigned)axis,
                         (long long)cut->size);
    if (count) {
        frame.bytes = start * cut->bytes;
        frame.pairs = start * cut->pairs;
    }
    if (count > 1) {
        cut->bytes *= step;
        cut->pairs *= step;
    }
    cut->size = count;
    return lw_frame_close(&frame, tensor, view, &report);
}

lw_status lw_permute(const lw_tensor *tensor, const uint32_t *order, lw_tensor *view, lw_error *error) {
    const lw_report report = {error, "permute"};
    lw_frame old;
    LW_TRY(lw_frame_open(&old, tensor, &report));
    lw_frame frame = old;
    unsigned seen = 0;
    for (unsigned axis = 0; axis < old.rank; axis++) {
        LW_REQUIRE(order, &report);
        if (order[axis] >= old.rank || (seen >> order[axis] & 1))
            return LW_REFUSE(&report, "order[%u] is %u, but the order must name each of %u axes once", axis,
                             (unsigned)order[axis], (unsigned)old.rank);
        seen |= 1U << order[axis];
        frame.axes[axis] = old.axes[order[axis]];
    }
    return lw_frame_close(&frame, tensor, view, &report);
}

static void insert_unit_axis(lw_frame *frame, unsigned axis) {
    for (unsigned i = frame->rank++; i > axis; i--)
        frame->axes[i] = frame->axes[i - 1];
    frame->axes[axis] = LW_UNIT_AXIS;
}

lw_status lw_insert_axis(const lw_tensor *tensor, uint32_t axis, lw_tensor *view, lw_error *error) {
    const lw_report report = {error, "insert_axis"};
    lw_frame frame;
    LW_TRY(lw_frame_open(&frame, tensor, &report));
    if (axis > frame.rank)
        return LW_REFUSE(&report, "axis is %u, but may be at most the rank, %u", (unsigned)axis,
                         (unsigned)frame.rank);
    if (frame.rank == LW_MAX_RANK)
        return LW_CANNOT(&report, "tensor.rank is 8, which is already the most");
    insert_unit_axis(&frame, axis);
    return lw_frame_close(&frame, tensor, view, &report);
}

lw_status lw_broadcast(const lw_tensor *tensor, uint32_t rank, const int64_t *sizes, lw_tensor *view,
                       lw_error *error) {
    const lw_report report = {error, "broadcast"};
    lw_frame frame;
    LW_TRY(lw_frame_open(&frame, tensor, &report));
    LW_TRY(lw_check_size_list(rank, sizes, &report));
    if (rank < frame.rank)
        return LW_REFUSE(&report, "rank is %u, below the tensor's %u", (unsigned)rank, (unsigned)frame.rank);
    while (frame.rank < rank)
        insert_unit_axis(&frame, 0);
    for (unsigned axis = 0; axis < rank; axis++) {
        lw_frame_axis *grown = &frame.axes[axis];
        if (grown->size == sizes[axis])
            continue;
        if (grown->size != 1 || sizes[axis] < 0)
            return LW_REFUSE(&report, "sizes[%u] is %lld, but the tensor has size %lld there", axis,
                             (long long)sizes[axis], (long long)grown->size);
        *grown = (lw_frame_axis){.size = sizes[axis], .tag = grown->tag};
    }
    return lw_frame_close(&frame, tensor, view, &report);
}

lw_status lw_pad_to_nhwc(const lw_tensor *tensor, uint32_t side, lw_tensor *view, lw_error *error) {
    static const uint8_t tags[4] = {LW_AXIS_N, LW_AXIS_H, LW_AXIS_W, LW_AXIS_C};
    static const uint8_t place_of_tag[] = {[LW_AXIS_H] = 1, [LW_AXIS_W] = 2, [LW_AXIS_C] = 3};
    const lw_report report = {error, "pad_to_nhwc"};
    lw_frame old;
    LW_TRY(lw_frame_open(&old, tensor, &report));
    if (side > LW_ONES_AFTER)
        return LW_REFUSE(&report, "side is %u, but must be 0 (before) or 1 (after)", (unsigned)side);
    if (old.rank > 4)
        return LW_CANNOT(&report, "tensor.rank is %u, but NHWC has 4 axes", (unsigned)old.rank);
    bool all_tagged = true;
    for (unsigned axis = 0; axis < old.rank; axis++)
        all_tagged &= old.axes[axis].tag != LW_AXIS_UNKNOWN;

    lw_frame frame = {.axes = {{.size = 1}, {.size = 1}, {.size = 1}, {.size = 1}}, .rank = 4};
    for (unsigned axis = 0; axis < old.rank; axis++) {
        const uint8_t tag = old.axes[axis].tag;
        const unsigned place = all_tagged ? place_of_tag[tag] : axis + (side ? 0 : 4 - old.rank);
        if (tag && (tag != tags[place] || frame.axes[place].tag))
            return LW_CANNOT(&report, "tensor.axis_semantics[%u] is %c, which has no place there in NHWC",
                             axis, LW_TAG_LETTERS[tag]);
        frame.axes[place] = old.axes[axis];
    }
    for (unsigned place = 0; place < 4; place++)
        frame.axes[place].tag = tags[place];
    return lw_frame_close(&frame, tensor, view, &report);
}
