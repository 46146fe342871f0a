/* Arrays of any kind as descriptors, and new ones for outputs. numpy is read without its headers. */
#include "call.h"

#include <string.h>

/* What numpy's __array_struct__ points at. */
typedef struct array_interface {
    int two, rank;
    char kind;
    int item_bytes, flags;
    const intptr_t *shape, *strides;
    void *data;
} array_interface;

enum { NUMPY_DENSE = 1, NUMPY_NATIVE_ORDER = 0x200, NUMPY_WRITEABLE = 0x400 };

static const lw_tensor absent;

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
    if (Py_TYPE(array) != (PyTypeObject *)package.ndarray) {
        object text = hold(self, Py_BuildValue("s", name));
        if (!text || !hold(self, PyObject_CallFunctionObjArgs(package.refuse_masked, text, array, NULL)))
            return absent;
    }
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

static bool copy_elements(const array_interface *from, const array_interface *to) {
    const int wanted = NUMPY_DENSE | NUMPY_NATIVE_ORDER;
    if ((from->flags & to->flags & wanted) != wanted || from->kind != to->kind ||
        from->item_bytes != to->item_bytes || from->rank != to->rank)
        return false;
    size_t bytes = (size_t)to->item_bytes;
    for (int axis = 0; axis < to->rank; axis++) {
        if (from->shape[axis] != to->shape[axis])
            return false;
        bytes *= (size_t)to->shape[axis];
    }
    memcpy(to->data, from->data, bytes);
    return true;
}

bool copy_if_alike(object source, object target) {
    if (!source || !target || Py_TYPE(source) != (PyTypeObject *)package.ndarray)
        return false;
    object from = PyObject_GetAttr(source, package.array_struct),
           to = from ? PyObject_GetAttr(target, package.array_struct) : NULL;
    const bool copied = to && copy_elements(PyCapsule_GetPointer(from, NULL), PyCapsule_GetPointer(to, NULL));
    Py_DecRef(from);
    Py_DecRef(to);
    return copied;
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

lw_tensor read_writable_array(call *self, const char *name, object value) {
    return describe(self, name, value, true);
}

output new_output(call *self, object like, uint32_t dtype, uint32_t rank, const int64_t *sizes) {
    if (like && like != Py_None && Py_TYPE(like) != (PyTypeObject *)package.ndarray) {
        const output made = new_dlpack_output(self, like, dtype, rank, sizes);
        if (made.array)
            return made;
    }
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
    // NOLINTNEXTLINE(performance-no-int-to-ptr): descriptors hold addresses as integers.
    return (void *)(uintptr_t)(tensor->storage.addr + (uint64_t)tensor->storage.storage_offset_bytes);
}

FUNCTION(inspect, name, array) {
    const lw_tensor tensor = read_array(self, read_text(given->name), given->array);
    object shape = new_shape(self, tensor.logical.rank, tensor.logical.sizes);
    object strides = new_shape(self, tensor.logical.rank, tensor.logical.strides_bytes);
    return failed() ? NULL : hold(self, Py_BuildValue("IOO", (unsigned)tensor.dtype, shape, strides));
}
