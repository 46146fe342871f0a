/* Reshaping without a copy. */
#include <lanewise/views.h>

#include "abi/base/checked.h"
#include "abi/describe/frame.h"

static lw_status take_sizes(lw_frame *frame, const int64_t *sizes, const lw_report *report) {
    lw_frame_axis *wildcard = NULL;
    int64_t known = 1;
    for (unsigned axis = 0; axis < frame->rank; axis++) {
        frame->axes[axis].size = sizes[axis];
        if (sizes[axis] == LW_ANY_SIZE && !wildcard)
            wildcard = &frame->axes[axis];
        else if (sizes[axis] < 0)
            return LW_REFUSE(report, "sizes[%u] is %lld, but only one size may be negative, as LW_ANY_SIZE",
                             axis, (long long)sizes[axis]);
        else
            known = lw_product(known, sizes[axis]);
    }
    if (wildcard ? known == 0 || frame->elements % known : known != frame->elements)
        return LW_REFUSE(report, "%ssizes multiply to %lld, but the tensor has %lld elements",
                         wildcard ? "the other " : "", (long long)known, (long long)frame->elements);
    if (wildcard)
        wildcard->size = frame->elements / known;
    return LW_OK;
}

/* Takes the next old axis into `run`, the part of the old axes that no new axis has used yet. */
static lw_status extend_run(lw_frame_axis *run, const lw_frame *old, unsigned axis, const lw_report *report) {
    const lw_frame_axis *outer = &old->axes[axis];
    if (run->size == 1) {
        *run = *outer;
    } else if (outer->size > 1) {
        if (outer->bytes != run->bytes * run->size)
            return LW_CANNOT(report,
                             "tensor.strides_bytes[%u] is %lld, but joining it to the next axis takes %lld; "
                             "convert to a dense tensor first",
                             axis, (long long)outer->bytes, (long long)(run->bytes * run->size));
        if (outer->pairs != run->pairs * run->size)
            return LW_CANNOT(report,
                             "tensor.quant varies along only one of axis %u and the next, so they cannot be "
                             "joined",
                             axis);
        run->size *= outer->size;
        run->tag = LW_AXIS_UNKNOWN;
    }
    return LW_OK;
}

/* From the last axis up, each new axis takes a factor off the run. */
static lw_status regroup(lw_frame *frame, const lw_frame *old, const lw_report *report) {
    lw_frame_axis run = LW_UNIT_AXIS;
    unsigned left = old->rank;
    for (unsigned axis = frame->rank; axis-- > 0;) {
        lw_frame_axis *made = &frame->axes[axis];
        const int64_t size = made->size;
        if (size == 1) {
            if (run.size == 1 && left && old->axes[left - 1].size == 1)
                *made = old->axes[--left];
            continue;
        }
        while (run.size % size && left)
            LW_TRY(extend_run(&run, old, --left, report));
        *made = (lw_frame_axis){size, run.bytes, run.pairs, run.size == size ? run.tag : LW_AXIS_UNKNOWN};
        run = (lw_frame_axis){run.size / size, run.bytes * size, run.pairs * size, LW_AXIS_UNKNOWN};
    }
    return LW_OK;
}

lw_status lw_reshape(const lw_tensor *tensor, uint32_t rank, const int64_t *sizes, lw_tensor *view,
                     lw_error *error) {
    const lw_report report = {error, "reshape"};
    lw_frame old;
    LW_TRY(lw_frame_open(&old, tensor, &report));
    LW_TRY(lw_check_size_list(rank, sizes, &report));
    lw_frame frame = {.rank = rank, .elements = old.elements};
    LW_TRY(take_sizes(&frame, sizes, &report));
    if (frame.elements)
        LW_TRY(regroup(&frame, &old, &report));
    return lw_frame_close(&frame, tensor, view, &report);
}
