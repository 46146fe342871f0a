/* numpy arrays and DLPack tensors, as descriptors. Neither needs its library's headers. */
#include "call.h"

/* What numpy's __array_struct__ points at. */
typedef struct array_interface {
    int two, rank;
    char kind;
    int item_bytes, flags;
    const intptr_t *shape, *strides;
    void *data;
} array_interface;

/* DLPack's DLPackExchangeAPI, as far as it is used. It is several times quicker than __dlpack__. */
typedef struct exchange_api {
    uint32_t major, minor;
    const void *previous, *allocator;
    int (*from_object)(void *array, dlpack_tensor **tensor);
} exchange_api;

enum { NUMPY_WRITEABLE = 0x400, DLPACK_IS_COPIED = 2 };

static const lw_tensor absent;

bool is_float(uint32_t dtype) {
    return dtype == LW_FP32 || dtype == LW_FP64 || dtype == LW_FP16 || dtype == LW_BF16;
}

uint32_t read_dtype(call *self, const char *name, object value) {
    if (failed())
        return LW_ABSENT;
    object code = PyDict_GetItem(package.known_dtypes, value);
    if (!code) {
        object text = hold(self, Py_BuildValue("s", name));
        code = text ? hold(self, PyObject_CallFunctionObjArgs(package.dtype_code, text, value, NULL)) : NULL;
    }
    return (uint32_t)read_integer(name, code, 0, UINT32_MAX);
}

static lw_tensor from_numpy(call *self, const char *name, object array, bool writing) {
    const uint32_t dtype = read_dtype(self, name, hold(self, PyObject_GetAttr(array, package.dtype)));
    object capsule = failed() ? NULL : hold(self, PyObject_GetAttr(array, package.array_struct));
    const array_interface *found = capsule ? PyCapsule_GetPointer(capsule, NULL) : NULL;
    if (!found)
        return absent;
    if (found->rank > LW_MAX_RANK)
        refuse(package.Error, "%s has rank %d, but the limit is %d", name, found->rank, LW_MAX_RANK);
    if (writing && !(found->flags & NUMPY_WRITEABLE))
        refuse(PyExc_ValueError, "%s is read-only", name);
    if (failed())
        return absent;
    int64_t sizes[LW_MAX_RANK] = {0}, strides[LW_MAX_RANK] = {0};
    for (int axis = 0; axis < found->rank; axis++) {
        sizes[axis] = found->shape[axis];
        strides[axis] = found->strides[axis];
    }
    return lw_strided(dtype, found->data, (uint32_t)found->rank, sizes, strides);
}

/* NULL if the array's type has no such table, or if it fails: __dlpack__ then says why. */
static dlpack_tensor *exchange(call *self, object array) {
    object capsule = hold(self, PyObject_CallFunctionObjArgs(package.exchange_api, Py_TYPE(array), NULL));
    if (!capsule || !PyCapsule_IsValid(capsule, "dlpack_exchange_api"))
        return NULL;
    const exchange_api *api = PyCapsule_GetPointer(capsule, "dlpack_exchange_api");
    dlpack_tensor *tensor = NULL;
    if (api->major != 1 || self->borrowed_count == COUNT_OF(self->borrowed))
        return NULL;
    if (api->from_object(array, &tensor) != 0) {
        PyErr_Clear();
        return NULL;
    }
    return self->borrowed[self->borrowed_count++] = tensor;
}

/* PyTorch exports these without a word, although the bytes are not all there is to them. */
static void refuse_hidden_state(call *self, const char *name, object array) {
    object gradient = optional_attribute(self, array, package.requires_grad);
    if (!gradient)
        return;
    if (read_flag(gradient))
        refuse(PyExc_ValueError, "%s requires a gradient, which Lanewise does not compute: use detach()",
               name);
    object is_neg = optional_attribute(self, array, package.is_neg);
    if (is_neg && read_flag(hold(self, PyObject_CallFunctionObjArgs(is_neg, NULL))))
        refuse(PyExc_ValueError, "%s is negated lazily: use resolve_neg()", name);
}

/* A capsule stays unconsumed, so it frees its tensor when the call lets go of it. */
static lw_tensor from_dlpack(call *self, const char *name, object array, bool writing) {
    const dlpack_tensor *versioned = exchange(self, array);
    const void *plain = NULL;
    if (!versioned) {
        refuse_hidden_state(self, name, array);
        object text = failed() ? NULL : hold(self, Py_BuildValue("s", name));
        object capsule =
            text ? hold(self, PyObject_CallFunctionObjArgs(package.export_dlpack, text, array, NULL)) : NULL;
        if (capsule && PyCapsule_IsValid(capsule, "dltensor_versioned"))
            versioned = PyCapsule_GetPointer(capsule, "dltensor_versioned");
        else if (capsule)
            plain = PyCapsule_GetPointer(capsule, "dltensor");
    }
    if (failed())
        return absent;
    lw_tensor tensor;
    lw_error error;
    if (versioned ? lw_from_dlpack_versioned(versioned, writing, &tensor, &error)
                  : lw_from_dlpack(plain, &tensor, &error))
        refuse(package.Error, "%s: %s", name, error.message);
    else if (writing && versioned && (versioned->flags & DLPACK_IS_COPIED))
        refuse(PyExc_ValueError, "%s exports a copy of itself, so it cannot be written", name);
    else if (is_float(tensor.dtype))
        refuse_hidden_state(self, name, array);
    return failed() ? absent : tensor;
}

static lw_tensor describe(call *self, const char *name, object array, bool writing) {
    if (failed())
        return absent;
    return is_a(array, (PyTypeObject *)package.ndarray) ? from_numpy(self, name, array, writing)
                                                        : from_dlpack(self, name, array, writing);
}

lw_tensor read_array(call *self, const char *name, object value) {
    return describe(self, name, value, false);
}

lw_tensor read_optional_array(call *self, const char *name, object value) {
    return value == Py_None ? absent : describe(self, name, value, false);
}

output new_output(call *self, object like, uint32_t dtype, uint32_t rank, const int64_t *sizes) {
    object shape = new_shape(self, rank, sizes), code = shape ? hold(self, PyLong_FromLongLong(dtype)) : NULL;
    object array =
        code ? hold(self, PyObject_CallFunctionObjArgs(package.empty, like, shape, code, NULL)) : NULL;
    return (output){array, describe(self, "output", array, true)};
}

output read_output(call *self, object out, object dtype, object like, uint32_t usual, uint32_t rank,
                   const int64_t *sizes) {
    const uint32_t wanted = dtype == Py_None ? usual : read_dtype(self, "output", dtype);
    if (out == Py_None)
        return new_output(self, like, wanted, rank, sizes);
    const output given = {out, describe(self, "out", out, true)};
    if (!failed() && dtype != Py_None && given.tensor.dtype != wanted)
        refuse(PyExc_TypeError, "out has dtype %s, but dtype is %s", lw_dtype_name(given.tensor.dtype),
               lw_dtype_name(wanted));
    return given;
}

void *first_element(const lw_tensor *tensor) {
    return (void *)(uintptr_t)(tensor->storage.addr + (uint64_t)tensor->storage.storage_offset_bytes);
}

FUNCTION(inspect, name, array) {
    const lw_tensor tensor = read_array(self, read_text(given->name), given->array);
    object shape = new_shape(self, tensor.logical.rank, tensor.logical.sizes);
    object strides = new_shape(self, tensor.logical.rank, tensor.logical.strides_bytes);
    return failed() ? NULL : hold(self, Py_BuildValue("IOO", (unsigned)tensor.dtype, shape, strides));
}
