/* lanewise preprocess. */
#include "io/picture.h"
#include "tensor_options.h"

#include <float.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

enum { USUAL_FILL = 114, FIRST_TENSOR_OPTION = 9 };

static const option options[] = {
    {"size", "WxH", "The output's width and height, or one number for both; by default the crop's", false},
    {"letterbox", NULL, "Keep the shape, fit inside, and fill the rest; by default it is stretched", false},
    {"center-crop", NULL, "Keep the shape, cover it all, and cut off the rest", false},
    {"resize", "WxH", "Fit to this size instead, and then centre on the output", false},
    {"crop", "X,Y,W,H", "Use only this part of the picture", false},
    {"nearest", NULL, "Take the nearest pixel; by default four are blended, as in OpenCV", false},
    {"antialias", NULL, "Average all pixels when shrinking, as Pillow and torchvision do", false},
    {"fill", "LEVELS", "0 to 255, for all channels or for each; 114 by default", false},
    {"color", "NAME", "rgb (the default), bgr or gray", false},
    [FIRST_TENSOR_OPTION] = {"mean", "M", "real = (pixel / 255 - M) / D, for all channels or for each",
                             false},
    {"std", "D", "Likewise. With neither, real = pixel", false},
    {"dtype", "TYPE", "By default uint8; with --scale the 8 bits that fit, or else fp32 with --mean or --std",
     false},
    {"scale", "S", "real = S * (q - Z); one number, or with --axis C one for each channel", false},
    {"zero-point", "Z", "Likewise; 0 by default", false},
    {"axis", "AXIS", "The axis that those lists follow", false},
    {"layout", "NAME", "HWC (the default) or CHW; NHWC, NCHW or a name from lanewise convert --help", false},
    {"tile", "SIZES", "Tile sizes, such as 8x8x0, where 0 is the whole axis; also for SIMA", false},
};

static const char notes[] =
    "INPUT is a PNG or JPEG. An OUTPUT that ends in .npy is a numpy file, one in .png is a picture to look\n"
    "at, and any other is raw. A - is standard input or output.\n\n"
    "  lanewise preprocess in.png out.npy --size 320x320 --letterbox\n"
    "  lanewise preprocess in.jpg out.npy --resize 256 --center-crop --size 224 --antialias --layout NCHW "
    "\\\n"
    "      --mean 0.485,0.456,0.406 --std 0.229,0.224,0.225\n";

/* Leaves `size` as it is without the option. */
static void parse_size(const arguments *given, const char *name, int64_t size[2]) {
    const setting text = get_option(given, name);
    const uint32_t count = text.text ? parse_integers(&text, 1, LW_MAX_PICTURE_SIDE, 2, size) : 2;
    if (count == 0)
        fail_usage("%s is empty, but must be a width and a height, such as 320x240", text.flag);
    size[1] = size[count - 1];
}

static uint32_t parse_color(const arguments *given) {
    static const char *const names[] = {"rgb", "bgr", "gray", "grey"};
    const char *name = get_option(given, "color").text;
    for (uint32_t i = 0; i < COUNT_OF(names); i++)
        if (!name || strcasecmp(name, names[i]) == 0)
            return i < 2 ? LW_COLOR_RGB + i : LW_COLOR_GRAY8;
    fail_usage("--color is '%s', but must be rgb, bgr or gray", name);
}

static void parse_geometry(const arguments *given, lw_preproc_command *command) {
    const setting crop = get_option(given, "crop");
    const bool letterbox = get_option(given, "letterbox").text,
               center_crop = get_option(given, "center-crop").text;
    int64_t part[4] = {0}, box[2] = {0};
    if (letterbox && center_crop)
        fail_usage("--letterbox cannot be combined with --center-crop");
    if (crop.text && (parse_integers(&crop, 0, LW_MAX_PICTURE_SIDE, 4, part) != 4 || !part[2] || !part[3]))
        fail_usage("--crop is '%s', but must be X,Y,W,H, with W and H above 0", crop.text);
    parse_size(given, "resize", box);
    command->crop_x = (int32_t)part[0];
    command->crop_y = (int32_t)part[1];
    command->crop_width = (int32_t)part[2];
    command->crop_height = (int32_t)part[3];
    command->resize_width = (int32_t)box[0];
    command->resize_height = (int32_t)box[1];
    command->fit = letterbox ? LW_FIT_LETTERBOX : center_crop ? LW_FIT_CENTER_CROP : LW_FIT_STRETCH;
    if (command->fit != LW_FIT_STRETCH && !box[0] && !get_option(given, "size").text)
        fail_usage("%s needs --size", letterbox ? "--letterbox" : "--center-crop");
}

static uint32_t parse_interpolation(const arguments *given) {
    const bool nearest = get_option(given, "nearest").text, antialias = get_option(given, "antialias").text;
    if (nearest && antialias)
        fail_usage("--nearest cannot be combined with --antialias");
    return nearest ? LW_RESIZE_NEAREST : antialias ? LW_RESIZE_ANTIALIASED : LW_RESIZE_BILINEAR;
}

/* One channel's entry of a list, or `usual` without the option. */
static double channel_number(const setting *given, unsigned channel, unsigned channels, double usual) {
    if (!given->text)
        return usual;
    const numbers list = parse_numbers(given);
    if (list.count != 1 && list.count != channels)
        fail_usage("%s has %llu values, but the output has %u channel%s", given->flag,
                   (unsigned long long)list.count, channels, channels > 1 ? "s" : "");
    const double value = list.values[list.count == 1 ? 0 : channel];
    free(list.values);
    return value;
}

static void parse_values(const arguments *given, unsigned channels, lw_preproc_command *command) {
    const setting fill = get_option(given, "fill"), mean = get_option(given, "mean"),
                  std = get_option(given, "std");
    for (unsigned c = 0; c < channels; c++) {
        const double level = channel_number(&fill, c, channels, USUAL_FILL);
        const double middle = channel_number(&mean, c, channels, 0),
                     spread = channel_number(&std, c, channels, 1);
        if (!(level >= 0 && level <= 255) || level != (uint8_t)level)
            fail_usage("--fill has %g, but must be whole numbers from 0 to 255", level);
        if (!(middle >= -1 && middle <= 1))
            fail_usage("--mean has %g, but must be from -1 to 1, as it applies to pixel / 255", middle);
        if (!(spread >= FLT_MIN && spread <= 255))
            fail_usage("--std has %g, but must be above 0 and at most 255", spread);
        command->fill[c] = (uint8_t)level;
        if (mean.text || std.text) {
            command->normalize_scale[c] = (float)(1 / (255 * spread));
            command->normalize_bias[c] = (float)(-middle / spread);
        }
    }
}

static void check_output_name(const arguments *given, const char *path, uint32_t color) {
    static const char *const others[] = {".jpg", ".jpeg", ".npz", ".bmp", ".gif", ".tif", ".tiff", ".webp"};
    for (size_t i = 0; i < COUNT_OF(others); i++)
        if (has_suffix(path, others[i]))
            fail_usage("cannot write %s: an output is .npy, .png or raw", path);
    if (!has_suffix(path, ".png"))
        return;
    if (color == LW_COLOR_BGR)
        fail_usage("--color bgr does not apply to a PNG, which holds RGB or grey");
    for (size_t i = FIRST_TENSOR_OPTION; i < COUNT_OF(options); i++)
        if (get_option(given, options[i].name).text)
            fail_usage("--%s does not apply to a PNG, which holds plain pixels", options[i].name);
}

/* Dense, with channels last. It has a batch axis if the layout needs one. */
static lw_tensor output_shape(const arguments *given, const lw_preproc_command *command, picture *result) {
    const setting dtype = get_option(given, "dtype"), layout = get_option(given, "layout");
    const int64_t *frame = command->input.logical.sizes;
    int64_t size[] = {command->crop_width ? command->crop_width : frame[1],
                      command->crop_height ? command->crop_height : frame[0]};
    parse_size(given, "resize", size);
    parse_size(given, "size", size);
    result->width = (uint32_t)size[0];
    result->height = (uint32_t)size[1];
    check_picture_size(result);
    const uint32_t usual = get_option(given, "scale").text    ? LW_INT8
                           : command->normalize_scale[0] != 0 ? LW_FP32
                                                              : LW_UINT8;
    const uint32_t skipped = !layout.text || !strpbrk(layout.text, "Nn");
    const int64_t sizes[] = {1, size[1], size[0], result->channels};
    lw_tensor tensor = lw_dense(dtype.text ? parse_dtype(&dtype) : usual, NULL, 4 - skipped, sizes + skipped);
    lw_set_axes(&tensor, &"NHWC"[skipped]);
    return tensor;
}

/* Values may be clamped only where every option that bears on them is given. */
static void settle_dtype(const arguments *given, const lw_preproc_command *command, lw_tensor *output) {
    const stored_range range = range_of_pixels(command, output);
    const bool has_dtype = get_option(given, "dtype").text, normalizes = command->normalize_scale[0] != 0;
    const bool has_zero_point = get_option(given, "zero-point").text;
    if (!has_dtype && output->quant.scheme != LW_QUANT_NONE)
        output->dtype = dtype_for_range(output, range, LW_INT8);
    const bool fits = holds_range(output->dtype, range);
    const char *name = lw_dtype_name(output->dtype);
    if (lacks_quant(output) && !(fits && range.is_whole))
        fail_usage("--scale is missing, and without it %s cannot hold values from %.6g to %.6g", name,
                   range.least, range.most);
    if (!fits && !(has_dtype && has_zero_point && normalizes))
        fail_usage("pixels would be stored as %.6g to %.6g, which %s cannot hold; these are missing:%s%s%s",
                   range.least, range.most, name, has_dtype ? "" : " --dtype",
                   has_zero_point ? "" : " --zero-point",
                   normalizes ? "" : " --mean and --std (--std 1 gives values from 0 to 1)");
}

static void run_into(lw_preproc_command *command, uint8_t *target) {
    command->output.storage.addr = (uintptr_t)target;
    check(lw_execute(NULL, command, sizeof *command, &last_error), NULL);
}

static void print_result(const char *path, const lw_tensor *output, const double map[6]) {
    print_text(path);
    printf(": %s\n", tensor_text(output));
    printf("a point (x, y) is (%.9g * x %c %.9g, %.9g * y %c %.9g) in the input\n", map[0],
           map[2] < 0 ? '-' : '+', map[2] < 0 ? -map[2] : map[2], map[4], map[5] < 0 ? '-' : '+',
           map[5] < 0 ? -map[5] : map[5]);
}

static void run(const arguments *given) {
    const char *path = given->operands[1];
    lw_preproc_command command = lw_make_preproc(NULL, NULL);
    command.color_out = parse_color(given);
    picture result = {.path = path, .channels = command.color_out == LW_COLOR_GRAY8 ? 1 : 3};
    result.pixel_bytes = result.channels;
    check_output_name(given, path, command.color_out);
    parse_geometry(given, &command);
    command.interpolation = parse_interpolation(given);
    parse_values(given, result.channels, &command);

    const picture image = read_picture(given->operands[0]);
    command.input = upright_tensor(&image);
    side to = {.given = given};
    lw_tensor dense = output_shape(given, &command, &result);
    set_quantization(&to, &dense);
    settle_dtype(given, &command, &dense);
    command.output = lay_out_side(&to, &dense, NULL);
    double map[6];
    check(lw_preproc_inverse_map(&command, map, &last_error), image.path);
    if (has_suffix(path, ".png")) {
        allocate_pixels(&result);
        run_into(&command, result.pixels);
        write_png(&result);
    } else {
        const uint64_t bytes = facts_of(&command.output).bytes;
        const npy_shape stored = stored_shape(&to, &dense, bytes);
        run_into(&command,
                 has_suffix(path, ".npy") ? open_npy_output(path, &stored) : open_output(path, bytes));
        commit_outputs();
    }
    if (!is_standard_output(path))
        print_result(path, &command.output, map);
    free(image.pixels);
    free(result.pixels);
    free(to.scales);
    free(to.zero_points);
}

const subcommand preprocess_command = {
    .name = "preprocess",
    .operands = "INPUT OUTPUT",
    .summary = "Turn a PNG or JPEG into a network's input: crop, resize, letterbox, normalize",
    .least_operands = 2,
    .most_operands = 2,
    .options = options,
    .option_count = COUNT_OF(options),
    .notes = notes,
    .run = run,
};
