/* lanewise convert. The tensor has one shape and one set of axes; each side stores it in its own way. */
#include "tensor_options.h"

#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

static const option options[] = {
    {"shape", "SIZES", "The tensor's sizes, such as 1x224x224x3; for raw, blocked or tiled input", false},
    {"axes", "LETTERS",
     "What its axes are, such as NCHW; needed unless the sizes show that channels come last", false},
    {"round", "MODE", "even (the default), zero, up, down or away", false},
    {"dtype", "TYPE", "int8, uint8, int16, uint16, int32, uint32, int64, bf16, fp16, fp32, fp64", true},
    {"scale", "S", "real = S * (q - Z); one number, a list with commas, or a .npy file", true},
    {"zero-point", "Z", "Likewise; 0 by default", true},
    {"axis", "AXIS", "The axis that the lists follow: an index, a letter, or rows", true},
    {"inverse-scale", NULL, "S is 1 / scale", true},
    {"layout", "NAME", "An order of tags (NCHW) or of axes (ADBC), or a name below", true},
    {"tile", "SIZES", "Tile sizes, such as 8x8x16, where 0 is the whole axis; also for SIMA", true},
    {"tile-order", "AXES", "The order of the tiles, slowest axis first, such as 2,0,1", true},
    {"inner-block", "SIZES", "For each axis, a block that moves innermost", true},
    {"tile-align", "BYTES", "Round each tile's length up to a multiple of this", true},
    {"full-tiles", NULL, "Pad edge tiles instead of cutting them short", true},
    {"byte-planes", NULL, "Store each innermost run as byte 0 of all, then byte 1, ...", true},
};

static const char notes[] =
    "Layouts: NHWC4 NHWC8 NC4HW4 NC8HW8 HCWNC4 HCWNC8 HCWNC16 NHW16C4WC NHW16WC4C NH2HWC4C NH2C4HWC\n"
    "         GENERIC NT_N_PACKED SIMA\n\n"
    "An OUTPUT that ends in .npy is a numpy file, and any other is raw. A - is standard input or output.\n\n"
    "  lanewise convert x.npy y.npy --dtype bf16\n"
    "  lanewise convert x.npy y.npy --from-layout NCHW --layout NHWC --scale 0.02\n"
    "  lanewise convert x.npy y.bin --layout NC4HW4\n"
    "  lanewise convert y.bin x.npy --from-layout NC4HW4 --from-dtype fp32 --shape 1x224x224x3\n";

static uint32_t parse_round(const arguments *given) {
    static const struct {
        const char *name;
        uint32_t mode;
    } modes[] = {{"even", LW_ROUND_TO_EVEN},
                 {"zero", LW_ROUND_TO_ZERO},
                 {"up", LW_ROUND_TO_POS_INF},
                 {"down", LW_ROUND_TO_NEG_INF},
                 {"away", LW_ROUND_HALF_AWAY}};
    const char *name = get_option(given, "round").text;
    for (size_t i = 0; i < COUNT_OF(modes); i++)
        if (!name || strcasecmp(name, modes[i].name) == 0)
            return modes[i].mode;
    fail_usage("--round is '%s', but must be even, zero, up, down or away", name);
}

/* Whether the text has one tag for each axis, all different. */
static bool set_tags(lw_tensor *tensor, const char *text) {
    char letters[LW_MAX_RANK + 1] = "";
    if (strlen(text) != tensor->logical.rank)
        return false;
    for (size_t i = 0; text[i]; i++) {
        const char letter = (char)toupper((unsigned char)text[i]);
        if (!strchr("NCDHW", letter) || strchr(letters, letter))
            return false;
        letters[i] = letter;
    }
    lw_set_axes(tensor, letters);
    return true;
}

static uint32_t input_dtype(const side *from, const input_file *file, const npy_array *array) {
    const setting dtype = side_option(from, "dtype");
    if (!dtype.text && !array)
        fail_usage("%s is not a .npy file, so --from-dtype and --shape must say what it holds", file->path);
    return dtype.text ? parse_dtype(&dtype) : array->shape.dtype;
}

/* The dense tensor with the input's dtype, and the shape and axes that both sides have. */
static lw_tensor find_shape(const side *from, const input_file *file, const npy_array *array) {
    const setting shape = get_option(from->given, "shape"), axes = get_option(from->given, "axes");
    const char *layout = side_option(from, "layout").text;
    const uint32_t dtype = input_dtype(from, file, array);
    if (!shape.text && !array)
        fail_usage("%s is not a .npy file, so --shape must give its sizes", file->path);
    int64_t sizes[LW_MAX_RANK] = {0};
    const uint32_t rank =
        shape.text ? parse_integers(&shape, 0, (int64_t)1 << 48, LW_MAX_RANK, sizes) : array->shape.rank;
    lw_tensor tensor = lw_dense(dtype, NULL, rank, sizes);
    bool is_named = false;
    for (size_t i = 0; layout && lw_layout_name(i); i++)
        is_named |= strcasecmp(layout, lw_layout_name(i)) == 0 && strcasecmp(layout, "GENERIC") != 0;
    if (!shape.text && is_named)
        fail_usage("--from-layout %s needs --shape, the tensor's sizes without tiles or padding", layout);
    if (axes.text && !set_tags(&tensor, axes.text))
        fail_usage("--axes is '%s', but must give each of %u axes its own letter out of NCDHW", axes.text,
                   (unsigned)rank);
    if (!axes.text && layout)
        set_tags(&tensor, layout);
    if (shape.text)
        return tensor;

    uint32_t order[LW_MAX_RANK] = {0};
    if (!stored_order(from, &tensor, order))
        fail_usage("a tiled input needs --shape, the tensor's sizes without tiles or padding");
    for (uint32_t i = 0; i < rank; i++)
        sizes[order[i]] = array->shape.sizes[i];
    lw_tensor sized = lw_dense(dtype, NULL, rank, sizes);
    memcpy(sized.logical.axis_semantics, tensor.logical.axis_semantics, rank);
    return sized;
}

/* A flat array is just bytes. One with dimensions must have those of the layout, if it has as many. */
static void check_array(const side *from, const lw_tensor *shape, const input_file *file,
                        const npy_array *array) {
    const npy_shape wanted = stored_shape(from, shape, array->bytes), *found = &array->shape;
    uint32_t order[LW_MAX_RANK];
    if (array->fortran_order && found->rank > 1 &&
        (wanted.rank != found->rank || !stored_order(from, shape, order)))
        fail("%s is in Fortran order, so it cannot be read with another shape or as tiles", file->path);
    for (uint32_t i = 0; found->rank > 1 && wanted.rank == found->rank && i < found->rank; i++)
        if (wanted.sizes[i] != found->sizes[i])
            fail("%s has size %lld in dimension %u, but --shape and the layout make that %lld", file->path,
                 (long long)found->sizes[i], (unsigned)i, (long long)wanted.sizes[i]);
}

static void use_fortran_strides(const side *from, const lw_tensor *shape, const npy_array *array,
                                const uint32_t *moved, lw_tensor *input) {
    const lw_tensor stored = npy_tensor(array);
    uint32_t order[LW_MAX_RANK] = {0};
    int64_t strides[LW_MAX_RANK] = {0};
    if (lw_dtype_bytes(stored.dtype) != lw_dtype_bytes(input->dtype))
        fail_usage("--from-dtype must have the size of the elements of an array in Fortran order");
    stored_order(from, shape, order);
    for (uint32_t i = 0; i < stored.logical.rank; i++)
        strides[order[i]] = stored.logical.strides_bytes[i];
    for (uint32_t axis = 0; axis < stored.logical.rank; axis++)
        input->logical.strides_bytes[axis] = strides[moved ? moved[axis] : axis];
}

static lw_tensor describe_input(side *from, const lw_tensor *shape, const uint32_t *moved,
                                const input_file *file, const npy_array *array) {
    lw_tensor input = *shape;
    set_quantization(from, &input);
    input = lay_out_side(from, &input, moved);
    const size_t bytes = array ? array->bytes : file->bytes;
    if (array)
        check_array(from, shape, file, array);
    if (bytes != facts_of(&input).bytes)
        fail("%s holds %zu bytes of data, but by --shape, --from-dtype and the layout it is %s", file->path,
             bytes, tensor_text(&input));
    if (array && array->fortran_order && array->shape.rank > 1)
        use_fortran_strides(from, shape, array, moved, &input);
    input.storage.addr = (uintptr_t)(array ? array->data : file->data);
    return input;
}

static uint32_t output_dtype(const side *to, const lw_tensor *input) {
    const setting dtype = side_option(to, "dtype");
    if (dtype.text)
        return parse_dtype(&dtype);
    if (side_option(to, "scale").text)
        return is_float(input->dtype) ? LW_INT8 : input->dtype;
    return input->quant.scheme == LW_QUANT_NONE ? input->dtype : LW_FP32;
}

/* Channels are few in a picture, and unlike its sides in a square map of features. */
static bool has_channels_last(const lw_tensor *shape) {
    enum { MOST_COLORS = 4 };
    const uint32_t rank = shape->logical.rank;
    if (rank < 3)
        return true;
    const int64_t *end = shape->logical.sizes + rank, first = shape->logical.sizes[rank > 3];
    if (end[-1] <= MOST_COLORS || first <= MOST_COLORS)
        return first > MOST_COLORS && end[-2] > MOST_COLORS;
    return end[-3] == end[-2] && end[-2] != end[-1];
}

/* A layout tags an untagged tensor with channels last. That stands only where the sizes leave no doubt. */
static void check_assumed_axes(const lw_tensor *shape, const lw_tensor *input, const lw_tensor *output) {
    const uint8_t *tags = (input->logical.axis_semantics[0] ? input : output)->logical.axis_semantics;
    char letters[LW_MAX_RANK + 1] = "";
    for (uint32_t axis = 0; axis < shape->logical.rank; axis++)
        letters[axis] = "?NCDHW"[tags[axis]];
    if (!tags[0] || shape->logical.axis_semantics[0])
        return;
    if (!has_channels_last(shape))
        fail_usage("--axes is missing, and the sizes do not show where the channels are; if they come last, "
                   "give --axes %s",
                   letters);
    note("taking the axes to be %s; if they are not, give --axes", letters);
}

/* It stops at the first byte past 128. */
static uint8_t greatest_byte(const uint8_t *bytes, size_t count) {
    uint8_t most = 0;
    for (size_t i = 0; i < count && most <= 128; i++)
        most = bytes[i] > most ? bytes[i] : most;
    return most;
}

/* A scale that spreads values without a sign over 0 to 255 was made for uint8, and int8 would clamp the upper
 * half of them. At twice the scale, such values end between 64 and 128. `stored` is the output, converted. */
static void refuse_unsigned_values(const lw_tensor *input, const lw_tensor *output, uint32_t round_mode) {
    const uint8_t *stored = data_of(output);
    const size_t bytes = (size_t)facts_of(output).bytes;
    if (!memchr(stored, INT8_MAX, bytes) || greatest_byte(stored, bytes) > INT8_MAX)
        return;
    lw_tensor coarse = *output;
    coarse.dtype = LW_UINT8;
    coarse.quant.scale *= output->flags & LW_INVERSE_SCALE ? 0.5F : 2;
    convert_in_pieces(input, &coarse, LW_ROUND_TO_EVEN);
    const uint8_t most = greatest_byte(stored, bytes);
    if (most > 64 && most <= 128)
        fail_usage("--dtype is missing, and at this --scale the values fit uint8, but int8 would clamp them");
    convert_in_pieces(input, output, round_mode);
}

static void run(const arguments *given) {
    const char *path = given->operands[1];
    const uint32_t round_mode = parse_round(given);
    side from = {.given = given, .from = true}, to = {.given = given};
    if (has_suffix(path, ".npz"))
        fail_usage("cannot write %s: an output is .npy or raw", path);
    const input_file file = open_input(given->operands[0]);
    npy_array parsed;
    const npy_array *array = NULL;
    if (is_npy(&file)) {
        parsed = read_npy(&file);
        array = &parsed;
    }
    const lw_tensor shape = find_shape(&from, &file, array);
    uint32_t order[LW_MAX_RANK];
    const uint32_t *moved = needs_channels_last(given, &shape, order) ? order : NULL;
    const lw_tensor input = describe_input(&from, &shape, moved, &file, array);

    lw_tensor dense = lw_dense(output_dtype(&to, &input), NULL, shape.logical.rank, shape.logical.sizes);
    memcpy(dense.logical.axis_semantics, shape.logical.axis_semantics, LW_MAX_RANK);
    set_quantization(&to, &dense);
    const bool infers =
        !side_option(&to, "dtype").text && dense.quant.scheme && lw_dtype_bytes(dense.dtype) == 1;
    if (infers)
        dense.dtype = is_float(input.dtype) || lacks_quant(&input)
                          ? dtype_by_zero_points(&dense, dense.dtype)
                          : dtype_for_reals(&dense, reals_of(&input), input.dtype);
    if (dense.dtype == LW_ABSENT)
        fail_usage("--dtype " DTYPE_IS_MISSING);
    if (missing_in_conversion(&input, &dense))
        fail_usage("%s " QUANT_IS_MISSING, lacks_quant(&input) ? "--from-scale" : "--scale");
    lw_tensor output = lay_out_side(&to, &dense, moved);
    keep_notes_out_of(path);
    check_assumed_axes(&shape, &input, &output);
    const uint64_t bytes = facts_of(&output).bytes;
    const npy_shape stored = stored_shape(&to, &dense, bytes);

    output.storage.addr =
        (uintptr_t)(has_suffix(path, ".npy") ? open_npy_output(path, &stored) : open_output(path, bytes));
    convert_in_pieces(&input, &output, round_mode);
    if (infers && is_float(input.dtype) && output.quant.scheme == LW_QUANT_PER_TENSOR &&
        !side_option(&to, "zero-point").text)
        refuse_unsigned_values(&input, &output, round_mode);
    commit_outputs();
    if (!is_standard_output(path)) {
        print_text(path);
        printf(": %s\n", tensor_text(&output));
    }
    close_input(&file);
    free(from.scales);
    free(from.zero_points);
    free(to.scales);
    free(to.zero_points);
}

const subcommand convert_command = {
    .name = "convert",
    .operands = "INPUT OUTPUT",
    .summary = "Convert a .npy or raw file to another dtype, quantization or layout",
    .least_operands = 2,
    .most_operands = 2,
    .options = options,
    .option_count = COUNT_OF(options),
    .notes = notes,
    .run = run,
};
