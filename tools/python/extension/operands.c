/* Quant and PackedWeights. Each keeps a tuple of parts that its constructor has put in order. */
#include "call.h"

#include <string.h>

/* Both arrays are dense and of one shape. Without an axis they have an entry for each row. */
static void apply_arrays(call *self, const char *name, lw_tensor *tensor, object scale, object zero_point,
                         const uint32_t *axis) {
    const lw_tensor scales = read_array(self, "scale", scale);
    const lw_tensor zero_points = read_optional_array(self, "zero_point", zero_point);
    const uint32_t rank = axis ? 1 : tensor->logical.rank - (tensor->logical.rank > 0);
    const int64_t *wanted = tensor->logical.sizes + (axis ? *axis : 0);
    if (scales.logical.rank != rank || memcmp(scales.logical.sizes, wanted, rank * sizeof *wanted) != 0) {
        object found = new_shape(self, scales.logical.rank, scales.logical.sizes);
        object needed = new_shape(self, rank, wanted);
        refuse(PyExc_ValueError, "the quantization of %s has shape %R, but %s needs %R", name, found,
               axis ? "on its axis" : "without an axis, per row,", needed);
    } else if (axis) {
        lw_set_axis_scales(tensor, *axis, first_element(&scales), first_element(&zero_points));
    } else {
        lw_set_row_scales(tensor, first_element(&scales), first_element(&zero_points));
    }
}

/* An axis as Python counts them. */
uint32_t read_axis(const char *name, object value, uint32_t rank) {
    const int64_t axis = read_integer(name, value, INT32_MIN, INT32_MAX);
    if (axis >= -(int64_t)rank && axis < (int64_t)rank)
        return (uint32_t)(axis < 0 ? axis + rank : axis);
    refuse(PyExc_ValueError, "%s is %d, but the rank is %u", name, (int)axis, (unsigned)rank);
    return 0;
}

void apply_quant(call *self, const char *name, lw_tensor *tensor, object quant) {
    if (quant == Py_None)
        return;
    object parts = optional_attribute(self, quant, package.quant_parts), scale, zero_point, axis_given;
    if (!parts || !PyArg_UnpackTuple(parts, "Quant", 3, 3, &scale, &zero_point, &axis_given)) {
        refuse(PyExc_TypeError, "the quantization of %s is %.80R, but must be a Quant", name, quant);
        return;
    }
    const bool has_axis = axis_given != Py_None;
    const uint32_t axis = has_axis ? read_axis("Quant.axis", axis_given, tensor->logical.rank) : 0;
    if (Py_TYPE(scale) == &PyFloat_Type) {
        const float real = (float)read_real("scale", scale);
        lw_set_scale(tensor, real, (int32_t)read_integer("zero_point", zero_point, INT32_MIN, INT32_MAX));
    } else {
        apply_arrays(self, name, tensor, scale, zero_point, has_axis ? &axis : NULL);
    }
}

lw_tensor read_operand(call *self, const char *name, object array, object quant) {
    lw_tensor tensor = read_array(self, name, array);
    apply_quant(self, name, &tensor, quant);
    return tensor;
}

void read_packed(call *self, object data, lw_tensor *weights) {
    size_t bytes;
    if (is_a(data, &PyBytes_Type)) {
        const void *packed = read_bytes(data, &bytes);
        lw_set_packed(weights, packed, bytes);
        return;
    }
    const lw_tensor vector = read_array(self, "weights", data);
    lw_set_packed(weights, first_element(&vector), vector_length("weights", &vector, LW_UINT8));
}

size_t vector_length(const char *name, const lw_tensor *vector, uint32_t dtype) {
    if (vector->dtype == dtype && vector->logical.rank == 1 &&
        (vector->logical.strides_bytes[0] == (int64_t)lw_dtype_bytes(dtype) || vector->logical.sizes[0] < 2))
        return (size_t)vector->logical.sizes[0];
    refuse(PyExc_ValueError, "%s must be a contiguous vector of %s", name, lw_dtype_name(dtype));
    return 0;
}

lw_tensor read_weights(call *self, object weights, object quant) {
    if (!is_a(weights, (PyTypeObject *)package.PackedWeights))
        return read_operand(self, "weights", weights, quant);
    object parts = failed() ? NULL : hold(self, PyObject_GetAttr(weights, package.packed_parts));
    object data, code, shape, own_quant;
    if (!parts || !PyArg_UnpackTuple(parts, "PackedWeights", 4, 4, &data, &code, &shape, &own_quant))
        return (lw_tensor){0};
    int64_t sizes[LW_MAX_RANK] = {0};
    const uint32_t rank = read_shape(self, "the weights' shape", shape, 0, sizes);
    lw_tensor tensor = lw_dense((uint32_t)read_integer("dtype", code, 0, UINT32_MAX), NULL, rank, sizes);
    read_packed(self, data, &tensor);
    apply_quant(self, "weights", &tensor, quant == Py_None ? own_quant : quant);
    return tensor;
}

void refuse_missing_quant(const char *name) {
    if (name)
        refuse(PyExc_ValueError, "%s " QUANT_IS_MISSING, name);
}

void need_quant(const char *name, const lw_tensor *tensor) {
    refuse_missing_quant(lacks_quant(tensor) ? name : NULL);
}

object quant_of_table(call *self, object table) {
    object memory = optional_attribute(self, table, package.base);
    return memory && memory != Py_None ? optional_attribute(self, memory, package.made_for) : NULL;
}
