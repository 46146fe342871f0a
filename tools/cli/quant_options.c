/* --scale, --zero-point, --axis and --inverse-scale. */
#include "tensor_options.h"

#include <ctype.h>
#include <float.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

static numbers read_numbers(const char *path) {
    const input_file file = open_input(path);
    const npy_array array = read_npy(&file);
    const lw_tensor stored = npy_tensor(&array);
    numbers found = {.count = facts_of(&stored).elements};
    found.values = allocate(found.count * sizeof(double));
    const lw_tensor wide = lw_dense(LW_FP64, found.values, array.shape.rank, array.shape.sizes);
    convert_tensor(NULL, &stored, &wide, LW_ROUND_DEFAULT);
    close_input(&file);
    return found;
}

/* Text goes through a double, so that 0.1 here is what numpy.float32(0.1) is. */
numbers parse_numbers(const setting *given) {
    if (has_suffix(given->text, ".npy"))
        return read_numbers(given->text);
    numbers found = {allocate((strlen(given->text) + 1) * sizeof(double)), 0};
    for (const char *next = given->text;; next++) {
        char *end;
        found.values[found.count++] = strtod(next, &end);
        if (end == next || (*end && *end != ','))
            fail_usage("%s is '%s', but must be numbers separated by commas, or a .npy file", given->flag,
                       given->text);
        next = end;
        if (!*next)
            return found;
    }
}

static double pick(const numbers *list, const setting *given, uint64_t index, uint64_t count,
                   const setting *axis) {
    if (list->count != 1 && !axis->text)
        fail_usage("%s has %llu values, so %s must say which axis they follow", given->flag,
                   (unsigned long long)list->count, axis->flag);
    if (list->count != 1 && list->count != count)
        fail("%s has %llu values, but %s %s needs %llu", given->flag, (unsigned long long)list->count,
             axis->flag, axis->text, (unsigned long long)count);
    return list->values[list->count == 1 ? 0 : index];
}

static uint32_t parse_axis(const setting *given, const lw_tensor *tensor) {
    const int64_t rank = tensor->logical.rank;
    if (isalpha((unsigned char)given->text[0])) {
        for (uint32_t axis = 0; axis < rank && !given->text[1]; axis++)
            if ("?NCDHW"[tensor->logical.axis_semantics[axis]] == toupper((unsigned char)given->text[0]))
                return axis;
        fail_usage("%s is '%s', but must be an index, a letter of --axes, or rows", given->flag, given->text);
    }
    int64_t axis = 0;
    if (rank == 0 || parse_integers(given, -rank, rank - 1, 1, &axis) != 1)
        fail_usage("%s is '%s', but the tensor has %d axes", given->flag, given->text, (int)rank);
    return (uint32_t)(axis < 0 ? axis + rank : axis);
}

static void fill_scales(const side *which, const setting *scale, const setting *axis, uint64_t count) {
    const numbers list = parse_numbers(scale);
    for (uint64_t i = 0; i < count; i++) {
        const double value = pick(&list, scale, i, count, axis);
        if (!(value > 0 && value <= FLT_MAX && (float)value > 0))
            fail("%s has %g, but a scale must be finite and positive as a float", scale->flag, value);
        which->scales[i] = (float)value;
    }
    free(list.values);
}

static void fill_zero_points(const side *which, const setting *zero_point, const setting *axis,
                             uint64_t count) {
    const numbers list = parse_numbers(zero_point);
    for (uint64_t i = 0; i < count; i++) {
        const double value = pick(&list, zero_point, i, count, axis);
        if (!(value >= INT32_MIN && value <= INT32_MAX) || (int32_t)value != value)
            fail("%s has %.10g, but a zero point must be a whole number that fits int32", zero_point->flag,
                 value);
        which->zero_points[i] = (int32_t)value;
    }
    free(list.values);
}

static void set_scheme(lw_tensor *tensor, const side *which, const setting *axis) {
    if (strcasecmp(axis->text, "rows") == 0)
        lw_set_row_scales(tensor, which->scales, which->zero_points);
    else
        lw_set_axis_scales(tensor, parse_axis(axis, tensor), which->scales, which->zero_points);
}

void set_quantization(side *which, lw_tensor *tensor) {
    const setting scale = side_option(which, "scale"), zero_point = side_option(which, "zero-point");
    const setting axis = side_option(which, "axis"), inverse = side_option(which, "inverse-scale");
    if (!scale.text) {
        const setting *const others[] = {&zero_point, &axis, &inverse};
        for (size_t i = 0; i < COUNT_OF(others); i++)
            if (others[i]->text)
                fail_usage("%s needs %s", others[i]->flag, scale.flag);
        return;
    }
    if (is_float(tensor->dtype))
        fail_usage("%s is given, but the %s is %s, and only integers are quantized%s", scale.flag,
                   which->from ? "input" : "output", lw_dtype_name(tensor->dtype),
                   which->from ? "" : "; to dequantize, use --from-scale");
    if (axis.text)
        set_scheme(tensor, which, &axis); /* For now, only to count the pairs. */
    const uint64_t count = axis.text ? tensor->quant.param_count : 1;
    which->scales = allocate(count * sizeof *which->scales);
    which->zero_points = allocate(count * sizeof *which->zero_points);
    fill_scales(which, &scale, &axis, count);
    if (zero_point.text)
        fill_zero_points(which, &zero_point, &axis, count);
    if (axis.text)
        set_scheme(tensor, which, &axis);
    else
        lw_set_scale(tensor, which->scales[0], which->zero_points[0]);
    tensor->flags = inverse.text ? LW_INVERSE_SCALE : 0;
}
