/* PREPROC. */
#include "call.h"

#include <stdio.h>
#include <string.h>

static const char *const colors[] = {[LW_COLOR_RGB] = "rgb",
                                     [LW_COLOR_BGR] = "bgr",
                                     [LW_COLOR_GRAY8] = "gray",
                                     [LW_COLOR_NV12] = "nv12",
                                     [LW_COLOR_I420] = "i420"};
static const char *const interpolations[] = {[LW_RESIZE_BILINEAR] = "bilinear",
                                             [LW_RESIZE_NEAREST] = "nearest",
                                             [LW_RESIZE_ANTIALIASED] = "antialiased"};
static const char *const fits[] = {
    [LW_FIT_STRETCH] = "stretch", [LW_FIT_LETTERBOX] = "letterbox", [LW_FIT_CENTER_CROP] = "center_crop"};
static const char *const matrices[] = {
    [LW_YUV_BT601] = "bt601", [LW_YUV_BT709] = "bt709", [LW_YUV_BY_SIZE] = NULL};

/* Gives the first plane. */
static object read_planes(call *self, lw_preproc_command *command, object planes) {
    const Py_ssize_t count = length_of(planes);
    if (count < 1 || count > 3)
        return refuse(PyExc_TypeError, "frame must be an array, or a list of 1 to 3 planes");
    object first = item_of(self, planes, 0);
    command->input = read_array(self, "frame", first);
    for (Py_ssize_t i = 1; i < count; i++)
        command->chroma[i - 1] = read_array(self, "a plane of chroma", item_of(self, planes, i));
    return first;
}

static void read_boxes(call *self, lw_preproc_command *command, object crop, object resize) {
    uint32_t box[4];
    if (length_of(crop) != 4)
        refuse(PyExc_ValueError, "crop is %.80R, but must be (x, y, width, height)", crop);
    read_integers(self, "crop", crop, "numbers", 4, 0, INT32_MAX, box);
    command->crop_x = (int32_t)box[0];
    command->crop_y = (int32_t)box[1];
    command->crop_width = (int32_t)box[2];
    command->crop_height = (int32_t)box[3];
    read_integers(self, "resize", resize, "sides", 2, 0, INT32_MAX, box);
    command->resize_width = (int32_t)box[0];
    command->resize_height = (int32_t)box[1];
}

/* Gives whether the values are anything but the pixels themselves. */
static bool read_channels(call *self, lw_preproc_command *command, uint32_t channels, object fill,
                          object scale, object bias) {
    uint32_t pixel[3];
    read_integers(self, "fill", fill, "channels", channels, 0, UINT8_MAX, pixel);
    for (uint32_t i = 0; i < channels; i++)
        command->normalize_scale[i] = 1;
    if (scale != Py_None)
        read_reals(self, "scale", scale, "channels", channels, command->normalize_scale);
    if (bias != Py_None)
        read_reals(self, "bias", bias, "channels", channels, command->normalize_bias);
    bool normalized = false;
    for (uint32_t i = 0; i < channels; i++) {
        command->fill[i] = (uint8_t)pixel[i];
        normalized |= command->normalize_scale[i] != 1 || command->normalize_bias[i] != 0;
        if (command->normalize_scale[i] == 0) /* The library would take it for the default. */
            refuse(PyExc_ValueError, "scale is %.80R, but must not be 0", scale);
    }
    return normalized;
}

/* As LW_YUV_BY_SIZE judges it. */
static bool is_high_definition(const lw_preproc_command *command) {
    const int64_t *sizes = command->input.logical.sizes + (command->input.logical.rank > 3);
    return (command->chroma[0].dtype ? sizes[0] : sizes[0] / 3 * 2) > LW_MOST_SD_HEIGHT ||
           sizes[1] > LW_MOST_SD_WIDTH;
}

static void check_colors(const lw_preproc_command *command) {
    const int64_t *sizes = command->input.logical.sizes;
    const bool may_be_stacked = command->input.logical.rank == 2 && sizes[0] % 3 == 0 && sizes[1] % 2 == 0;
    const bool gives_color = command->color_out != LW_COLOR_GRAY8;
    if (command->color_in == LW_COLOR_DEFAULT &&
        (command->chroma[0].dtype || (may_be_stacked && gives_color)))
        refuse(PyExc_ValueError, "color_in is missing, and a frame of this shape may be %snv12 or i420",
               command->chroma[0].dtype ? "" : "gray, ");
    /* A full range is JPEG's, with BT.601 at any size, or else that of a camera's video. */
    if (command->color_in >= LW_COLOR_NV12 && gives_color && command->yuv_range == LW_YUV_FULL &&
        command->yuv_matrix == LW_YUV_BY_SIZE && is_high_definition(command))
        refuse(PyExc_ValueError,
               "matrix is missing, and a large frame of full range may be bt601, as from a JPEG, or bt709");
}

static uint32_t quantized_dtype(call *self, const lw_preproc_command *command, lw_tensor shape,
                                object quant) {
    apply_quant(self, "output", &shape, quant);
    return failed() ? LW_UINT8 : dtype_for_range(&shape, range_of_pixels(command, &shape), LW_UINT8);
}

/* Values may be clamped only where every argument that bears on them is given. */
static void check_range(const lw_preproc_command *command, bool has_scale, bool has_bias, bool has_dtype) {
    const stored_range range = range_of_pixels(command, &command->output);
    const bool is_held = holds_range(command->output.dtype, range);
    char values[96];
    if (lacks_quant(&command->output) && !(is_held && range.is_whole)) {
        refuse_missing_quant("output_quant");
    } else if (!is_held && !(has_scale && has_bias && has_dtype)) {
        snprintf(values, sizeof values, "%.6g to %.6g", range.least, range.most);
        refuse(PyExc_ValueError,
               "pixels would be stored as %s, which %s cannot hold; these are missing:%s%s%s", values,
               lw_dtype_name(command->output.dtype), has_scale ? "" : " scale", has_bias ? "" : " bias",
               has_dtype ? "" : " dtype");
    }
}

/* The library takes the picture's size from the output, so it cannot notice an `out` of another. */
static void check_shape(call *self, const lw_tensor *out, uint32_t rank, const int64_t *sizes) {
    if (out->logical.rank == rank && memcmp(out->logical.sizes, sizes, rank * sizeof *sizes) == 0)
        return;
    object found = new_shape(self, out->logical.rank, out->logical.sizes),
           wanted = new_shape(self, rank, sizes);
    refuse(PyExc_ValueError, "out has shape %R, but must have %R", found, wanted);
}

static object inverse_map(call *self, const lw_preproc_command *command) {
    const output map = new_output(self, Py_None, LW_FP64, 2, (const int64_t[]){2, 3});
    lw_error error;
    if (!failed())
        check(lw_preproc_inverse_map(command, first_element(&map.tensor), &error), &error);
    return map.array;
}

FUNCTION(preprocess, planes, size, color_in, color_out, matrix, full_range, crop, resize, fit, interpolation,
         fill, scale, bias, output_quant, dtype, out) {
    lw_preproc_command command = lw_make_preproc(NULL, NULL);
    object first = read_planes(self, &command, given->planes);
    command.color_in = read_choice("color_in", given->color_in, colors, COUNT_OF(colors));
    command.color_out =
        LW_COLOR_RGB + read_choice("color_out", given->color_out, colors + LW_COLOR_RGB, LW_COLOR_GRAY8);
    command.yuv_matrix = read_choice("matrix", given->matrix, matrices, COUNT_OF(matrices));
    command.yuv_range = read_flag(given->full_range) ? LW_YUV_FULL : LW_YUV_LIMITED;
    command.fit = read_choice("fit", given->fit, fits, COUNT_OF(fits));
    command.interpolation =
        read_choice("interpolation", given->interpolation, interpolations, COUNT_OF(interpolations));
    check_colors(&command);
    read_boxes(self, &command, given->crop, given->resize);
    const uint32_t channels = command.color_out == LW_COLOR_GRAY8 ? 1 : 3;
    const bool normalized = read_channels(self, &command, channels, given->fill, given->scale, given->bias);

    uint32_t sides[2];
    read_integers(self, "size", given->size, "sides", 2, 0, LW_MAX_PICTURE_SIDE, sides);
    const int64_t batched[] = {command.input.logical.sizes[0], sides[1], sides[0], channels};
    const uint32_t rank = command.input.logical.rank > 3 ? 4 : 3;
    const int64_t *sizes = batched + 4 - rank;
    const bool infers = given->dtype == Py_None && given->out == Py_None;
    const uint32_t usual =
        infers && given->output_quant != Py_None
            ? quantized_dtype(self, &command, lw_dense(LW_UINT8, NULL, rank, sizes), given->output_quant)
        : normalized ? LW_FP32
                     : LW_UINT8;
    const output result = read_output(self, given->out, given->dtype, first, usual, rank, sizes);
    check_shape(self, &result.tensor, rank, sizes);
    command.output = result.tensor;
    apply_quant(self, "output", &command.output, given->output_quant);
    object map = inverse_map(self, &command);
    if (!failed())
        check_range(&command, given->scale != Py_None, given->bias != Py_None, !infers);
    execute(&command, sizeof command);
    return failed() ? NULL : hold(self, Py_BuildValue("OO", result.array, map));
}
