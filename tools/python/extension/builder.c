/* Building programs, as far as the TFLite importer needs it. Handles and command blocks are bytes. */
#include "call.h"

#include <string.h>

#define CAPSULE "lanewise.builder"

static void free_builder(object capsule) {
    lw_free_builder(PyCapsule_GetPointer(capsule, CAPSULE));
}

static lw_builder *builder_of(object capsule) {
    return failed() ? NULL : PyCapsule_GetPointer(capsule, CAPSULE);
}

PLAIN_FUNCTION(new_builder) {
    lw_builder *builder = lw_new_builder();
    object capsule = builder ? PyCapsule_New(builder, CAPSULE, free_builder) : PyErr_NoMemory();
    if (!capsule)
        lw_free_builder(builder);
    return hold(self, capsule);
}

FUNCTION(add_symbol, builder, name, value) {
    const char *name = read_text(given->name);
    const int64_t value = read_integer("a symbol", given->value, 0, INT64_MAX);
    lw_builder *builder = builder_of(given->builder);
    int64_t size = 0;
    WITHOUT_GIL(lw_add_symbol(builder, name, value, &size, &error))
    return failed() ? NULL : hold(self, PyLong_FromLongLong(size));
}

/* Without values, the dtype, shape, strides (None: dense) and offset describe the tensor. */
FUNCTION(add_tensor, builder, name, kind, values, dtype, shape, strides, offset, quant, alignment, alias_of,
         packed_from) {
    static const char *const kinds[] = {[LW_TENSOR_SCRATCH] = "scratch",
                                        [LW_TENSOR_INPUT] = "input",
                                        [LW_TENSOR_OUTPUT] = "output",
                                        [LW_TENSOR_CONSTANT] = "constant",
                                        [LW_TENSOR_PERSISTENT] = "persistent"};
    lw_tensor_spec spec = {.name = read_text(given->name)};
    if (given->values == Py_None) {
        int64_t sizes[LW_MAX_RANK] = {0};
        const uint32_t rank = read_shape(self, "a shape", given->shape, INT64_MIN, sizes);
        spec.tensor = lw_dense(read_dtype(self, spec.name, given->dtype), NULL, rank, sizes);
        if (given->strides != Py_None)
            read_shape(self, "strides", given->strides, INT64_MIN, spec.tensor.logical.strides_bytes);
        spec.tensor.storage.storage_offset_bytes =
            read_integer("offset", given->offset, INT64_MIN, INT64_MAX);
    } else {
        spec.tensor = read_array(self, spec.name, given->values);
    }
    apply_quant(self, spec.name, &spec.tensor, given->quant);
    spec.kind = read_choice("kind", given->kind, kinds, COUNT_OF(kinds));
    spec.alignment = (uint32_t)read_integer("alignment", given->alignment, 0, UINT32_MAX);
    spec.alias_of = read_text(given->alias_of);
    spec.packed_from = read_text(given->packed_from);
    lw_builder *builder = builder_of(given->builder);
    lw_tensor handle;
    WITHOUT_GIL(lw_add_tensor(builder, &spec, &handle, &error))
    return failed() ? NULL : hold(self, PyBytes_FromStringAndSize((const char *)&handle, sizeof handle));
}

/* An operation's header and size, and for each field its name, choices, offset, count, stride, type and
 * flags. */
FUNCTION(operation, name) {
    const char *name = read_text(given->name);
    const lw_operation *found = NULL;
    for (size_t i = 0; name && (found = lw_operation_at(i)) && strcmp(found->name, name) != 0;)
        i++;
    if (!found)
        return refuse(PyExc_ValueError, "there is no operation %R", given->name);
    object fields = hold(self, Py_BuildValue("[]"));
    for (uint32_t i = 0; i < found->field_count && !failed(); i++) {
        const lw_field *field = &found->fields[i];
        object row = hold(self, Py_BuildValue("szIHHII", field->name, field->choices, field->offset,
                                              field->count, field->stride, field->type, field->flags));
        if (row)
            PyList_Append(fields, row);
    }
    const lw_header header = {LW_ABI_VERSION,    (uint16_t)found->op_type, 0,
                              found->num_inputs, found->num_outputs,       {0}};
    object start =
        failed() ? NULL : hold(self, PyBytes_FromStringAndSize((const char *)&header, sizeof header));
    return failed() ? NULL : hold(self, Py_BuildValue("OIO", start, found->bytes, fields));
}

FUNCTION(add_command, builder, block) {
    size_t bytes;
    const void *block = read_bytes(given->block, &bytes);
    lw_builder *builder = builder_of(given->builder);
    WITHOUT_GIL(lw_add_command(builder, block, bytes, &error))
    return Py_None;
}

FUNCTION(add_formula, builder, target, place, formula) {
    static const char *const targets[] = {[LW_FORMULA_SIZE] = "size",
                                          [LW_FORMULA_STRIDE] = "stride",
                                          [LW_FORMULA_OFFSET] = "offset",
                                          [LW_FORMULA_PARAMETER] = "parameter"};
    const uint32_t target = read_choice("target", given->target, targets, COUNT_OF(targets));
    const uint32_t place = (uint32_t)read_integer("place", given->place, 0, UINT32_MAX);
    const char *formula = read_text(given->formula);
    lw_builder *builder = builder_of(given->builder);
    WITHOUT_GIL(lw_add_formula(builder, target, place, formula, &error))
    return Py_None;
}

FUNCTION(add_condition, builder, formula, who) {
    const char *formula = read_text(given->formula), *who = read_text(given->who);
    lw_builder *builder = builder_of(given->builder);
    WITHOUT_GIL(lw_add_condition(builder, formula, who, &error))
    return Py_None;
}

FUNCTION(build_program, builder) {
    const lw_builder *builder = builder_of(given->builder);
    void *file = NULL;
    size_t bytes = 0;
    WITHOUT_GIL(lw_build_program(&context, builder, &file, &bytes, &error))
    return take_program(self, file, bytes);
}
