/* RESIZE, with TFLite Micro's arithmetic. It needs no scratch. */
#include "abi/base/checked.h"
#include "abi/commands/spatial.h"
#include "abi/tensor/checks.h"
#include "abi/tensor/overlap.h"
#include "dispatch/call/tasks.h"
#include "dispatch/convert/box.h"
#include "dispatch/ops/ops.h"

#include <lanewise/moves.h>

enum { BATCH, HEIGHT, WIDTH, CHANNELS, AXES };
enum { FRACTION_BITS = 10, PIXEL = 1 << FRACTION_BITS, LONGEST_SIDE = 1 << 20 };

typedef struct params {
    uint32_t interpolation, align_corners, half_pixel_centers, reserved;
} params;

typedef struct image {
    lw_view view;
    int64_t sizes[AXES], strides[AXES];
} image;

typedef struct resize {
    image input, output;
    params given;
    bool blends;
    /* For the height and the width: the input's pixels for each of the output's, and the same in 1024ths. */
    float scales[CHANNELS];
    int64_t steps[CHANNELS];
} resize;

static lw_status open_image(const lw_call *call, size_t offset, const char *name, unsigned options,
                            image *opened) {
    const lw_view *view = &opened->view;
    uint8_t order[LW_MAX_RANK];
    LW_TRY(lw_open_tensor(call, offset, name, options | LW_VIEW_IGNORE_QUANT, &opened->view));
    LW_TRY(lw_check_rank(view, AXES, &call->report));
    LW_TRY(lw_check_strided(view, &call->report));
    LW_TRY(lw_order_axes(view, order, &call->report));
    for (unsigned axis = 0; axis < AXES; axis++) {
        opened->sizes[axis] = view->sizes[order[axis]];
        opened->strides[axis] = view->strides[order[axis]];
    }
    if (lw_max(opened->sizes[HEIGHT], opened->sizes[WIDTH]) > LONGEST_SIDE)
        return LW_FAIL(&call->report, LW_UNSUPPORTED, "%s has a side past the limit of 2^20 pixels", name);
    return LW_OK;
}

static lw_status check(const resize *job, const lw_report *report) {
    const params *given = &job->given;
    const lw_view *input = &job->input.view, *output = &job->output.view;
    if (given->interpolation > LW_RESIZE_NEAREST || given->reserved)
        return LW_REFUSE(report, "interpolation must be 0 (bilinear) or 1 (nearest), and reserved zero");
    if ((given->align_corners | given->half_pixel_centers) > 1 ||
        (job->blends & given->align_corners & given->half_pixel_centers))
        return LW_REFUSE(report,
                         "align_corners and half_pixel_centers must be 0 or 1, and bilinear takes only one");
    LW_TRY(lw_check_same_dtype(output, input, report));
    if (job->blends && input->dtype != LW_INT8 && input->dtype != LW_UINT8 && input->dtype != LW_INT16)
        return LW_REFUSE(report, "input.dtype is %s, but bilinear needs int8, uint8 or int16",
                         input->type->name);
    for (unsigned axis = BATCH; axis < AXES; axis += CHANNELS)
        if (job->output.sizes[axis] != job->input.sizes[axis])
            return LW_REFUSE(report, "output has %lld %s, but input has %lld",
                             (long long)job->output.sizes[axis], axis ? "channels" : "images",
                             (long long)job->input.sizes[axis]);
    if (output->elements && !input->elements)
        return LW_REFUSE(report, "input has no pixels, but output has some");
    return LW_OK;
}

static lw_status plan(const lw_call *call, void *memory) {
    resize *job = memory;
    LW_TRY(open_image(call, LW_MEMBER(resize, input), 0, &job->input));
    LW_TRY(open_image(call, LW_MEMBER(resize, output), LW_VIEW_OUTPUT, &job->output));
    lw_read_params(call, offsetof(lw_resize_command, interpolation), &job->given, sizeof job->given);
    job->blends = job->given.interpolation == LW_RESIZE_BILINEAR;
    LW_TRY(check(job, &call->report));
    for (unsigned axis = HEIGHT; axis <= WIDTH && job->output.view.elements; axis++) {
        const int32_t gaps = job->given.align_corners && job->output.sizes[axis] > 1;
        const int32_t from = (int32_t)job->input.sizes[axis] - gaps,
                      to = (int32_t)job->output.sizes[axis] - gaps;
        job->scales[axis] = (float)from / (float)to;
        job->steps[axis] = (from * PIXEL + to / 2) / to;
    }
    lw_name_kernel(call, job->blends ? "resize_bilinear" : "resize_nearest", LW_TIER_SCALAR);
    return lw_admit_work(call, lw_work_of(&job->output.view, job->blends ? 4 : 1));
}

static lw_status bind(lw_call *call, void *memory) {
    resize *job = memory;
    LW_TRY(lw_bind_data(call, &job->input.view));
    LW_TRY(lw_bind_data(call, &job->output.view));
    return lw_check_apart(&job->output.view, &job->input.view, false, &call->report);
}

/* Along one axis, the offsets of the two pixels around a position, and the second one's weight in 1024ths. */
typedef struct taps {
    int64_t first, second;
    int32_t weight;
} taps;

static taps taps_at(const resize *job, unsigned axis, int64_t index) {
    const int64_t last = job->input.sizes[axis] - 1, stride = job->input.strides[axis];
    if (!job->blends) {
        const float place =
            ((float)(int32_t)index + (job->given.half_pixel_centers ? 0.5F : 0)) * job->scales[axis];
        const int32_t whole = (int32_t)place;
        const bool rounds_up = job->given.align_corners && place >= (float)whole + 0.5F;
        return (taps){lw_min(whole + rounds_up, last) * stride, 0, 0};
    }
    const int64_t step = job->steps[axis], start = job->given.half_pixel_centers ? step / 2 - PIXEL / 2 : 0;
    const int64_t place = lw_min(lw_max(start + index * step, 0), last * PIXEL),
                  whole = place >> FRACTION_BITS;
    return (taps){whole * stride, lw_min(whole + 1, last) * stride, (int32_t)(place % PIXEL)};
}

static inline int32_t load(uint32_t dtype, const uint8_t *element) {
    int16_t wide;
    if (dtype != LW_INT16)
        return dtype == LW_INT8 ? (int8_t)*element : *element;
    memcpy(&wide, element, sizeof wide);
    return wide;
}

/* The weights add up to 2^20, so only sums of 16-bit values need 64 bits. Halves round away from zero. */
static inline int32_t blend(uint32_t dtype, const uint8_t *const corners[4], const int32_t weights[4],
                            int64_t offset) {
    const int32_t a = load(dtype, corners[0] + offset), b = load(dtype, corners[1] + offset),
                  c = load(dtype, corners[2] + offset), d = load(dtype, corners[3] + offset);
    const int64_t sum = dtype == LW_INT16 ? (int64_t)a * weights[0] + (int64_t)b * weights[1] +
                                                (int64_t)c * weights[2] + (int64_t)d * weights[3]
                                          : a * weights[0] + b * weights[1] + c * weights[2] + d * weights[3];
    return (int32_t)((sum + PIXEL * PIXEL / 2 - (sum < 0)) >> 2 * FRACTION_BITS);
}

static void blend_pixel(const resize *job, const uint8_t *from, taps y, taps x, uint8_t *to) {
    const uint8_t *const corners[4] = {from + y.first + x.first, from + y.first + x.second,
                                       from + y.second + x.first, from + y.second + x.second};
    const int32_t weights[4] = {(PIXEL - y.weight) * (PIXEL - x.weight), (PIXEL - y.weight) * x.weight,
                                y.weight * (PIXEL - x.weight), y.weight * x.weight};
    const int64_t channels = job->output.sizes[CHANNELS], read = job->input.strides[CHANNELS],
                  written = job->output.strides[CHANNELS];
    const uint32_t dtype = job->input.view.dtype;
    for (int64_t i = 0; i < channels; i++) {
        if (dtype == LW_INT16)
            memcpy(to + i * written, &(int16_t){(int16_t)blend(LW_INT16, corners, weights, i * read)}, 2);
        else
            to[i * written] =
                (uint8_t)blend(dtype == LW_INT8 ? LW_INT8 : LW_UINT8, corners, weights, i * read);
    }
}

static void copy_pixel(const resize *job, const uint8_t *from, uint8_t *to) {
    const int64_t channels = job->output.sizes[CHANNELS], bytes = job->input.view.type->bytes;
    const int64_t read = job->input.strides[CHANNELS], written = job->output.strides[CHANNELS];
    const int64_t run = read == bytes && written == bytes ? channels : 1;
    for (int64_t i = 0; i < channels; i += run)
        memcpy(to + i * written, from + i * read, (size_t)(run * bytes));
}

static void run_row(const void *argument, size_t task, size_t item) {
    (void)task;
    const resize *job = argument;
    int64_t picture = (int64_t)item;
    const int64_t row = lw_take_digit(&picture, job->output.sizes[HEIGHT]), *strides = job->output.strides;
    const uint8_t *from = job->input.view.data + picture * job->input.strides[BATCH];
    uint8_t *to = job->output.view.data + picture * strides[BATCH] + row * strides[HEIGHT];
    const taps y = taps_at(job, HEIGHT, row);
    for (int64_t column = 0; column < job->output.sizes[WIDTH]; column++) {
        const taps x = taps_at(job, WIDTH, column);
        if (job->blends)
            blend_pixel(job, from, y, x, to + column * strides[WIDTH]);
        else
            copy_pixel(job, from + y.first + x.first, to + column * strides[WIDTH]);
    }
}

static void run(const lw_call *call, void *memory) {
    const resize *job = memory;
    const image *output = &job->output;
    if (output->view.elements == 0)
        return;
    lw_zero_padding(&output->view);
    lw_run_items(call, lw_task_count(call, output->view.elements),
                 (size_t)(output->sizes[BATCH] * output->sizes[HEIGHT]), run_row, job);
}

const lw_op lw_op_resize = {.plan_bytes = sizeof(resize), .plan = plan, .bind = bind, .run = run};
