#include "arguments.h"

#include "../defaults/defaults.h"

#include <stdarg.h>
#include <stdio.h>

__attribute__((format(printf, 3, 4))) static void refuse(arguments *given, const char *kind,
                                                         const char *format, ...) {
    if (given->fault)
        return;
    given->fault = kind;
    const int start = snprintf(given->message, sizeof given->message, "%s: ", given->function);
    va_list values;
    va_start(values, format);
    vsnprintf(given->message + start, sizeof given->message - (size_t)start, format, values);
    va_end(values);
}

static const ffi_any *take(arguments *given) {
    static const ffi_any none;
    return given->next < given->end ? given->next++ : &none;
}

static const void *contents(const ffi_any *object) {
    return (const char *)object->pointer + FFI_HEADER_BYTES;
}

/* No items unless it is an array. */
static ffi_sequence items_of(const ffi_any *value) {
    return value->type == FFI_ARRAY ? *(const ffi_sequence *)contents(value) : (ffi_sequence){0};
}

static lw_tensor read_tensor(arguments *given, const char *name, const ffi_any *value, bool required) {
    lw_tensor tensor = {0};
    lw_error error;
    if (value->type != FFI_TENSOR && value->type != FFI_DLTENSOR_POINTER) {
        if (required || value->type != FFI_NONE)
            refuse(given, "TypeError", "%s must be a tensor", name);
        return tensor;
    }
    const void *source = value->type == FFI_TENSOR ? contents(value) : value->pointer;
    if (lw_from_dlpack(source, &tensor, &error))
        refuse(given, "ValueError", "%s: %s", name, error.message);
    else if (is_managed_by_cuda(source))
        refuse(given, "ValueError", "%s " MANAGED_BY_CUDA, name);
    return tensor;
}

static int64_t read_integer(arguments *given, const char *name, const ffi_any *value, int64_t least,
                            int64_t most) {
    if (value->type == FFI_INT && value->integer >= least && value->integer <= most)
        return value->integer;
    refuse(given, value->type == FFI_INT ? "ValueError" : "TypeError",
           "%s must be an integer from %lld to %lld", name, (long long)least, (long long)most);
    return least;
}

static float read_real(arguments *given, const char *name, const ffi_any *value) {
    if (value->type != FFI_FLOAT && value->type != FFI_INT)
        refuse(given, "TypeError", "%s must be a number", name);
    return value->type == FFI_FLOAT ? (float)value->real : (float)value->integer;
}

lw_tensor take_tensor(arguments *given, const char *name, bool required) {
    return read_tensor(given, name, take(given), required);
}

static const void *read_vector(arguments *given, const char *name, const ffi_any *value, uint32_t dtype,
                               int64_t size) {
    const lw_tensor vector = read_tensor(given, name, value, dtype == LW_FP32);
    if (vector.dtype &&
        (vector.dtype != dtype || vector.logical.rank != 1 || vector.logical.sizes[0] != size ||
         (size > 1 && vector.logical.strides_bytes[0] != 4)))
        refuse(given, "ValueError", "%s must be a dense vector of %lld %s", name, (long long)size,
               lw_dtype_name(dtype));
    // NOLINTNEXTLINE(performance-no-int-to-ptr): descriptors hold addresses as integers.
    return (const void *)(uintptr_t)vector.storage.addr;
}

void take_quant(arguments *given, const char *name, lw_tensor *tensor) {
    const ffi_any *value = take(given);
    const ffi_sequence parts = items_of(value);
    if (parts.count == 2) {
        const float scale = read_real(given, "a scale", &parts.items[0]);
        lw_set_scale(tensor, scale,
                     (int32_t)read_integer(given, "a zero point", &parts.items[1], INT32_MIN, INT32_MAX));
    } else if (parts.count == 3) {
        const int64_t axis =
            read_integer(given, "an axis", &parts.items[2], 0, (int64_t)tensor->logical.rank - 1);
        const float *scales =
            read_vector(given, "scales", &parts.items[0], LW_FP32, tensor->logical.sizes[axis]);
        lw_set_axis_scales(
            tensor, (uint32_t)axis, scales,
            read_vector(given, "zero points", &parts.items[1], LW_INT32, tensor->logical.sizes[axis]));
    } else if (value->type != FFI_NONE) {
        refuse(given, "TypeError", "%s must be (scale, zero_point) or (scales, zero_points, axis)", name);
    }
}

lw_requant_params take_clamp(arguments *given) {
    const ffi_any *value = take(given);
    const ffi_sequence ends = items_of(value);
    lw_requant_params params = {0};
    if (ends.count == 2) {
        params.activation = LW_ACTIVATION_CLAMP;
        params.min = read_real(given, "clamp's min", &ends.items[0]);
        params.max = read_real(given, "clamp's max", &ends.items[1]);
    } else if (value->type != FFI_NONE) {
        refuse(given, "TypeError", "clamp must be (min, max)");
    }
    return params;
}

void take_integers(arguments *given, const char *name, uint32_t least, uint32_t count, uint32_t *entries) {
    const ffi_any *value = take(given);
    const ffi_sequence list = items_of(value);
    const ffi_span shape = value->type == FFI_SHAPE ? *(const ffi_span *)contents(value) : (ffi_span){0};
    const bool listed = value->type == FFI_ARRAY || value->type == FFI_SHAPE;
    if (listed && list.count != count && shape.count != count)
        refuse(given, "ValueError", "%s must be one number, or %u of them", name, (unsigned)count);
    for (uint32_t i = 0; i < count && value->type != FFI_NONE && !given->fault; i++) {
        ffi_any entry = list.items ? list.items[i] : *value;
        if (shape.data)
            entry = (ffi_any){.type = FFI_INT, .integer = ((const int64_t *)shape.data)[i]};
        entries[i] = (uint32_t)read_integer(given, name, &entry, least, UINT32_MAX);
    }
}

void refuse_missing_quant(arguments *given, const char *name) {
    if (name)
        refuse(given, "ValueError", "%s " QUANT_IS_MISSING, name);
}

void check(arguments *given, lw_status status, const lw_error *error) {
    if (status == LW_OK || given->fault)
        return;
    given->fault = status == LW_INVALID     ? "ValueError"
                   : status == LW_NO_MEMORY ? "MemoryError"
                                            : "RuntimeError";
    snprintf(given->message, sizeof given->message, "%s", error->message);
}

bool are_good(arguments *given) {
    if (given->next < given->end)
        refuse(given, "TypeError", "there are %td arguments too many", given->end - given->next);
    return !given->fault;
}

int outcome(const arguments *given) {
    if (given->fault)
        TVMFFIErrorSetRaisedFromCStr(given->fault, given->message);
    return given->fault ? -1 : 0;
}
