#include "dispatch/preproc/preproc.h"

#include "abi/commands/spatial.h"
#include "dispatch/convert/pair.h"

#include <float.h>

_Static_assert(sizeof(lw_preproc_params) ==
                   offsetof(lw_preproc_command, chroma) - offsetof(lw_preproc_command, crop_x),
               "lw_preproc_params mirrors the block");

static const char *const color_names[] = {"", "RGB", "BGR", "GRAY8", "NV12", "I420"};

static lw_status check_choices(const lw_preproc_params *params, const lw_report *report) {
    static const struct {
        const char *field, *choices;
        uint32_t most;
    } rules[] = {
        {"color_in", "0 (default), 1 (RGB), 2 (BGR), 3 (GRAY8), 4 (NV12) or 5 (I420)", LW_COLOR_I420},
        {"color_out", "0 (default), 1 (RGB), 2 (BGR) or 3 (GRAY8)", LW_COLOR_GRAY8},
        {"interpolation", "0 (bilinear), 1 (nearest) or 2 (antialiased)", LW_RESIZE_ANTIALIASED},
        {"fit", "0 (stretch), 1 (letterbox) or 2 (centre crop)", LW_FIT_CENTER_CROP},
        {"yuv_matrix", "0 (BT.601), 1 (BT.709) or 2 (by size)", LW_YUV_BY_SIZE},
        {"yuv_range", "0 (limited) or 1 (full)", LW_YUV_FULL},
        {"yuv_gray", "0 (as stored) or 1 (full range)", LW_GRAY_FULL_RANGE},
    };
    const uint32_t given[] = {params->color_in,   params->color_out, params->interpolation, params->fit,
                              params->yuv_matrix, params->yuv_range, params->yuv_gray};
    for (size_t i = 0; i < LW_COUNT_OF(rules); i++)
        if (given[i] > rules[i].most)
            return LW_REFUSE(report, "%s is %u, but must be %s", rules[i].field, (unsigned)given[i],
                             rules[i].choices);
    if (params->reserved)
        return LW_REFUSE(report, "reserved is not zero");
    return LW_OK;
}

static lw_status name_axes(lw_picture *picture, const lw_report *report) {
    static const uint8_t by_rank[][4] = {
        {LW_Y, LW_X}, {LW_Y, LW_X, LW_CHANNEL}, {LW_FRAME, LW_Y, LW_X, LW_CHANNEL}};
    static const uint8_t by_tag[] = {
        [LW_AXIS_N] = LW_FRAME, [LW_AXIS_C] = LW_CHANNEL, [LW_AXIS_H] = LW_Y, [LW_AXIS_W] = LW_X};
    const lw_view *view = &picture->view;
    const bool tagged = lw_is_fully_tagged(view);
    if (!tagged && (view->rank < 2 || view->rank > 4))
        return LW_REFUSE(report, "%s.rank is %u, but a picture is [H, W], [H, W, C] or [N, H, W, C]",
                         view->name, (unsigned)view->rank);
    memset(picture->axis, LW_NOT_AN_AXIS, sizeof picture->axis);
    for (unsigned axis = 0; axis < view->rank; axis++) {
        if (!tagged || view->tags[axis] != LW_AXIS_D)
            picture->axis[tagged ? by_tag[view->tags[axis]] : by_rank[view->rank - 2][axis]] = (uint8_t)axis;
        else if (view->sizes[axis] != 1)
            return LW_REFUSE(report, "%s.sizes[%u] is %lld, but a picture's axis D must have size 1",
                             view->name, axis, (long long)view->sizes[axis]);
    }
    for (unsigned which = LW_X; which <= LW_Y; which++) {
        if (picture->axis[which] == LW_NOT_AN_AXIS)
            return LW_REFUSE(report, "%s.axis_semantics tags every axis, but none as %c", view->name,
                             "WH"[which]);
        const int64_t size = lw_picture_size(picture, which);
        if (size < 1 || size > LW_MAX_PICTURE_SIDE)
            return LW_FAIL(report, size < 1 ? LW_INVALID : LW_UNSUPPORTED,
                           "%s.sizes[%u] is %lld, but a width or height must be from 1 to 2^22", view->name,
                           picture->axis[which], (long long)size);
    }
    return LW_OK;
}

static lw_status open_input(const lw_call *call, unsigned index, lw_picture *picture) {
    static const char *const names[] = {"input", "chroma[0]", "chroma[1]"};
    const lw_view *view = &picture->view;
    const size_t offset = index ? offsetof(lw_preproc_command, chroma) + (index - 1) * sizeof(lw_tensor)
                                : offsetof(lw_preproc_command, input);
    LW_TRY(lw_open_tensor(call, offset, names[index], LW_VIEW_IGNORE_QUANT | (index ? LW_VIEW_OPTIONAL : 0),
                          &picture->view));
    if (view->dtype == LW_ABSENT)
        return LW_OK;
    if (view->dtype != LW_UINT8)
        return LW_REFUSE(&call->report, "%s.dtype is %s, but must be uint8", view->name, view->type->name);
    if (view->kind != LW_STRIDED)
        return LW_FAIL(&call->report, LW_UNSUPPORTED,
                       "%s.physical_kind is 1 (tiled), but a frame must be strided", view->name);
    return name_axes(picture, &call->report);
}

static lw_status check_channels(const lw_picture *picture, const char *field, uint32_t color, int wanted,
                                const lw_report *report) {
    const long long found = lw_picture_size(picture, LW_CHANNEL);
    if (found == wanted)
        return LW_OK;
    return LW_REFUSE(report, "%s has %lld channel%s, but must have %d, as %s is %s%s", picture->view.name,
                     found, found == 1 ? "" : "s", wanted, field, color_names[color],
                     found > 4 ? "; channels come last unless every axis is tagged" : "");
}

static lw_status settle_color(const lw_picture *picture, const char *field, uint32_t *color,
                              const lw_report *report) {
    if (*color == LW_COLOR_DEFAULT)
        *color = lw_picture_size(picture, LW_CHANNEL) == 1 ? LW_COLOR_GRAY8 : LW_COLOR_RGB;
    return check_channels(picture, field, *color, *color <= LW_COLOR_BGR ? 3 : 1, report);
}

static lw_status check_frames(const lw_picture *picture, const lw_picture *input, const lw_report *report) {
    const long long found = lw_picture_size(picture, LW_FRAME), wanted = lw_picture_size(input, LW_FRAME);
    if (found != wanted)
        return LW_REFUSE(report, "%s has a batch of %lld, but input has one of %lld", picture->view.name,
                         found, wanted);
    return LW_OK;
}

static lw_status check_stacked(lw_preproc *preproc, const lw_report *report) {
    const lw_picture *input = preproc->inputs;
    const uint32_t color = preproc->params.color_in;
    const int width = (int)preproc->spans[LW_X].whole, rows = (int)preproc->spans[LW_Y].whole;
    if (width % 2 || rows % 3)
        return LW_REFUSE(
            report,
            "input is %d wide with %d rows, but without chroma tensors %s needs an even width and "
            "height, in height * 3 / 2 rows",
            width, rows, color_names[color]);
    if (color == LW_COLOR_I420 && input->view.elements &&
        lw_picture_stride(input, LW_Y) != (int64_t)width * lw_picture_stride(input, LW_X))
        return LW_REFUSE(report,
                         "input.strides_bytes leaves gaps between rows, so I420 needs its chroma tensors");
    preproc->spans[LW_Y].whole = rows / 3 * 2;
    return LW_OK;
}

static lw_status check_chroma(lw_preproc *preproc, const lw_report *report) {
    const uint32_t color = preproc->params.color_in;
    const unsigned planes = color == LW_COLOR_I420 ? 3 : color == LW_COLOR_NV12 ? 2 : 1;
    const bool alone =
        preproc->inputs[1].view.dtype == LW_ABSENT && preproc->inputs[2].view.dtype == LW_ABSENT;
    preproc->input_count = alone ? 1 : planes;
    if (alone)
        return planes > 1 ? check_stacked(preproc, report) : LW_OK;
    for (unsigned i = 1; i < 3; i++) {
        const lw_picture *chroma = &preproc->inputs[i];
        const bool absent = chroma->view.dtype == LW_ABSENT;
        if (absent == (i < planes))
            return LW_REFUSE(report, "%s is %s, but color_in is %s, which has %u plane%s", chroma->view.name,
                             absent ? "absent" : "present", color_names[color], planes,
                             planes > 1 ? "s" : "");
        if (absent)
            continue;
        LW_TRY(check_channels(chroma, "color_in", color, color == LW_COLOR_NV12 ? 2 : 1, report));
        LW_TRY(check_frames(chroma, preproc->inputs, report));
        for (unsigned axis = LW_X; axis <= LW_Y; axis++) {
            const int whole = (int)preproc->spans[axis].whole, found = (int)lw_picture_size(chroma, axis);
            if (found != (whole + 1) / 2)
                return LW_REFUSE(report, "%s.sizes[%u] is %d, but must be %d: half of input's %d, rounded up",
                                 chroma->view.name, chroma->axis[axis], found, (whole + 1) / 2, whole);
        }
    }
    return LW_OK;
}

static lw_status check_finite(const char *field, unsigned channel, float value, const lw_report *report) {
    if (value >= -FLT_MAX && value <= FLT_MAX)
        return LW_OK;
    return LW_REFUSE(report, "%s[%u] is %g, but must be finite", field, channel, (double)value);
}

static lw_status open_output(const lw_call *call, lw_preproc *preproc) {
    const lw_report *report = &call->report;
    lw_preproc_params *params = &preproc->params;
    lw_picture *output = &preproc->output;
    LW_TRY(lw_open_tensor(call, LW_MEMBER(preproc, output), LW_VIEW_OUTPUT, &output->view));
    LW_TRY(name_axes(output, report));
    LW_TRY(settle_color(output, "color_out", &params->color_out, report));
    LW_TRY(check_frames(output, preproc->inputs, report));
    LW_TRY(lw_check_pair(call, &output->view, &output->view, params->round_mode, "round_mode"));
    if (params->round_mode == LW_ROUND_DEFAULT)
        params->round_mode = LW_ROUND_TO_EVEN;
    preproc->channels = (unsigned)lw_picture_size(output, LW_CHANNEL);
    for (unsigned c = 0; c < preproc->channels; c++) {
        LW_TRY(check_finite("normalize_scale", c, params->scales[c], report));
        LW_TRY(check_finite("normalize_bias", c, params->biases[c], report));
        if (params->scales[c] == 0)
            params->scales[c] = 1;
    }
    return LW_OK;
}

static void settle_by_size(lw_preproc_params *params, const lw_span *x, const lw_span *y) {
    if (params->yuv_matrix == LW_YUV_BY_SIZE)
        params->yuv_matrix =
            y->whole > LW_MOST_SD_HEIGHT || x->whole > LW_MOST_SD_WIDTH ? LW_YUV_BT709 : LW_YUV_BT601;
    /* Where nothing shrinks the two filters are the same triangle, and bilinear is quicker. */
    if (params->interpolation == LW_RESIZE_ANTIALIASED && x->size <= x->resized && y->size <= y->resized)
        params->interpolation = LW_RESIZE_BILINEAR;
}

lw_status lw_open_preproc(const lw_call *call, lw_preproc *preproc) {
    const lw_report *report = &call->report;
    lw_preproc_params *params = &preproc->params;
    lw_read_params(call, offsetof(lw_preproc_command, crop_x), params, sizeof *params);
    LW_TRY(check_choices(params, report));
    for (unsigned i = 0; i < 3; i++)
        LW_TRY(open_input(call, i, &preproc->inputs[i]));
    LW_TRY(settle_color(preproc->inputs, "color_in", &params->color_in, report));
    LW_TRY(open_output(call, preproc));
    for (unsigned axis = LW_X; axis <= LW_Y; axis++) {
        preproc->spans[axis].whole = (int32_t)lw_picture_size(preproc->inputs, axis);
        preproc->spans[axis].target = (int32_t)lw_picture_size(&preproc->output, axis);
    }
    LW_TRY(check_chroma(preproc, report));
    LW_TRY(lw_place_picture(params, preproc->spans, report));
    settle_by_size(params, &preproc->spans[LW_X], &preproc->spans[LW_Y]);
    return LW_OK;
}

lw_status lw_preproc_inverse_map(const lw_preproc_command *command, double map[6], lw_error *error) {
    const lw_call call = {
        .report = {error, "preproc"}, .command = (const uint8_t *)command, .command_bytes = sizeof *command};
    if (!command || !map)
        return LW_REFUSE(&call.report, "%s is NULL", command ? "map" : "the command");
    if (command->header.op_type != LW_OP_PREPROC)
        return LW_REFUSE(&call.report, "header.op_type is %u, but must be 7", command->header.op_type);
    lw_preproc preproc;
    LW_TRY(lw_open_preproc(&call, &preproc));
    for (size_t axis = 0; axis < 2; axis++) {
        const lw_span *span = &preproc.spans[axis];
        double *row = map + 3 * axis;
        row[axis] = (double)span->size / span->resized;
        row[!axis] = 0;
        row[2] = span->start - (double)span->lead * span->size / span->resized;
    }
    return LW_OK;
}
