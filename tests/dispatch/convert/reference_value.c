#include "tests/dispatch/convert/reference.h"

#include <float.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

_Static_assert(LDBL_MANT_DIG >= 64, "long double must hold every int64 and every double");

static int width_of(uint32_t dtype) {
    return 8 * (int)lw_dtype_bytes(dtype);
}

static int fraction_of(uint32_t dtype) {
    return dtype == LW_BF16 ? 7 : dtype == LW_FP16 ? 10 : dtype == LW_FP32 ? 23 : dtype == LW_FP64 ? 52 : 0;
}

static uint64_t ones(int count) {
    return UINT64_MAX >> (64 - count);
}

static int bias_of(uint32_t dtype) {
    return (int)ones(width_of(dtype) - fraction_of(dtype) - 2);
}

static uint64_t infinity_of(uint32_t dtype) {
    return ones(width_of(dtype) - 1) & ~ones(fraction_of(dtype));
}

bool is_float(uint32_t dtype) {
    return fraction_of(dtype) != 0;
}

static bool is_unsigned(uint32_t dtype) {
    return dtype == LW_UINT8 || dtype == LW_UINT16 || dtype == LW_UINT32;
}

long double most_of(uint32_t dtype) {
    return (long double)ones(width_of(dtype) - !is_unsigned(dtype));
}

long double least_of(uint32_t dtype) {
    return is_unsigned(dtype) ? 0 : -most_of(dtype) - 1;
}

static long double decode(uint64_t bits, uint32_t dtype) {
    const int width = width_of(dtype), fraction = fraction_of(dtype);
    const bool negative = !is_unsigned(dtype) && bits >> (width - 1);
    if (!fraction)
        return negative ? -(long double)(~bits & ones(width)) - 1 : (long double)bits;
    bits &= ones(width - 1);
    const int field = (int)(bits >> fraction);
    long double value = bits == infinity_of(dtype) ? INFINITY : NAN;
    if (bits < infinity_of(dtype))
        value = ldexpl((long double)((bits & ones(fraction)) | (uint64_t)(field != 0) << fraction),
                       (field ? field : 1) - bias_of(dtype) - fraction);
    return negative ? -value : value;
}

static long double round_by(long double value, uint32_t mode) {
    switch (mode) {
    case LW_ROUND_TO_ZERO:
        return truncl(value);
    case LW_ROUND_TO_POS_INF:
        return ceill(value);
    case LW_ROUND_TO_NEG_INF:
        return floorl(value);
    case LW_ROUND_HALF_AWAY:
        return roundl(value);
    default:
        return rintl(value);
    }
}

static uint64_t encode_magnitude(long double value, uint32_t dtype, uint32_t mode) {
    const int fraction = fraction_of(dtype), lowest = 1 - bias_of(dtype);
    if (isinf(value))
        return infinity_of(dtype);
    if (value == 0)
        return 0;
    int exponent = ilogbl(value) > lowest ? ilogbl(value) : lowest;
    uint64_t digits = (uint64_t)round_by(ldexpl(value, fraction - exponent), mode);
    if (digits >> (fraction + 1)) {
        digits /= 2;
        exponent++;
    }
    if (exponent > bias_of(dtype))
        return infinity_of(dtype) - (mode == LW_ROUND_TO_ZERO);
    const uint64_t field = digits >> fraction ? (uint64_t)(exponent + bias_of(dtype)) : 0;
    return field << fraction | (digits & ones(fraction));
}

uint64_t encode(long double value, uint32_t dtype, uint32_t round_mode) {
    if (is_float(dtype))
        return (uint64_t)(signbit(value) != 0) << (width_of(dtype) - 1) |
               encode_magnitude(fabsl(value), dtype, round_mode);
    value = round_by(value, round_mode);
    if (isnan(value) || value < least_of(dtype))
        value = least_of(dtype);
    return (uint64_t)(int64_t)(value > most_of(dtype) ? most_of(dtype) : value) & ones(width_of(dtype));
}

static uint64_t convert_nan(uint64_t bits, uint32_t from, uint32_t to) {
    if (from == LW_BF16 && to == LW_FP32)
        return bits << 16;
    const uint64_t payload = bits << (64 - fraction_of(from)) >> (64 - fraction_of(to));
    return bits >> (width_of(from) - 1) << (width_of(to) - 1) | infinity_of(to) | payload |
           (uint64_t)1 << (fraction_of(to) - 1);
}

typedef struct pair {
    float scale;
    int32_t zero_point;
} pair;

static const uint8_t *pointer_to(uint64_t address) {
    return (const uint8_t *)(uintptr_t)address; // NOLINT(performance-no-int-to-ptr)
}

static pair pair_at(const lw_quant *quant, size_t index) {
    if (quant->param_count == 0)
        return (pair){quant->scale, quant->zero_point};
    pair found = {0, 0};
    memcpy(&found.scale, pointer_to(quant->scale_addr) + 4 * index, 4);
    if (quant->zero_point_addr)
        memcpy(&found.zero_point, pointer_to(quant->zero_point_addr) + 4 * index, 4);
    return found;
}

static pair pair_of(const lw_tensor *tensor, const int64_t *index, size_t element) {
    const lw_strided_view *shape = &tensor->logical;
    if (tensor->quant.scheme == LW_QUANT_PER_AXIS)
        return pair_at(&tensor->quant, (size_t)index[tensor->quant.quant_axis]);
    const bool per_row = tensor->quant.scheme == LW_QUANT_PER_ROW && shape->rank;
    return pair_at(&tensor->quant, per_row ? element / (size_t)shape->sizes[shape->rank - 1] : 0);
}

static bool copies_bits(const lw_convert_command *command) {
    const lw_quant *a = &command->input.quant, *b = &command->output.quant;
    if (command->header.op_type == LW_OP_TESS || command->header.op_type == LW_OP_DETESS)
        return true;
    if (command->input.dtype != command->output.dtype || a->scheme != b->scheme)
        return false;
    if (a->scheme == LW_QUANT_NONE)
        return true;
    bool same = command->input.flags == command->output.flags &&
                (a->scheme != LW_QUANT_PER_AXIS || a->quant_axis == b->quant_axis);
    for (size_t i = 0; same && i < (a->param_count ? a->param_count : 1); i++)
        same = pair_at(a, i).scale == pair_at(b, i).scale &&
               pair_at(a, i).zero_point == pair_at(b, i).zero_point;
    return same;
}

static uint64_t convert_value(const lw_convert_command *command, uint64_t bits, const int64_t *index,
                              size_t element) {
    const lw_tensor *input = &command->input, *output = &command->output;
    long double value = decode(bits, input->dtype);
    if (input->quant.scheme) {
        const pair in = pair_of(input, index, element);
        const float offset = (float)(value - in.zero_point);
        value = input->flags & LW_INVERSE_SCALE ? offset / in.scale : offset * in.scale;
    }
    if (output->quant.scheme) {
        const pair out = pair_of(output, index, element);
        const float x = (float)value,
                    steps = output->flags & LW_INVERSE_SCALE ? x * out.scale : x / out.scale;
        value = round_by(steps, command->round_mode) + out.zero_point;
    }
    if (isnan(value) && is_float(output->dtype))
        return convert_nan(bits, input->dtype, output->dtype);
    return encode(value, output->dtype, command->round_mode);
}

void reference_convert(const lw_convert_command *command, const uint8_t *source, uint8_t *target) {
    const lw_tensor *input = &command->input, *output = &command->output;
    const element_map from = map_elements(input), to = map_elements(output);
    source += input->storage.storage_offset_bytes;
    target += output->storage.storage_offset_bytes;
    zero_stored_bytes(output, &to, target);
    const bool copied = copies_bits(command);
    int64_t index[LW_MAX_RANK] = {0};
    for (size_t i = 0, count = element_count(input); i < count; i++) {
        const uint64_t bits = read_element(source, from.places[i], lw_dtype_bytes(input->dtype));
        write_element(target, to.places[i], lw_dtype_bytes(output->dtype),
                      copied ? bits : convert_value(command, bits, index, i));
        next_index(index, input->logical.sizes, input->logical.rank);
    }
    free(from.places);
    free(to.places);
}
