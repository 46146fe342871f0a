/* DLPack's Python protocols. The library reads the tensors themselves. */
#include "call.h"

/* DLPack's DLPackExchangeAPI, as far as it is used. It is several times quicker than __dlpack__. */
typedef struct exchange_api {
    uint32_t major, minor;
    const void *previous;
    int (*allocate)(void *prototype, dlpack_tensor **tensor, void *context,
                    void (*set_error)(void *context, const char *kind, const char *message));
    int (*from_object)(void *array, dlpack_tensor **tensor);
    int (*to_object)(dlpack_tensor *tensor, object *array); /* The array takes the tensor over. */
} exchange_api;

enum { DLPACK_IS_COPIED = 2 };

/* What one of the package's functions gives for the array's type, or NULL. */
static const exchange_api *table_of(call *self, object finder, object array) {
    object capsule = failed() ? NULL : hold(self, PyObject_CallFunctionObjArgs(finder, Py_TYPE(array), NULL));
    if (!capsule || !PyCapsule_IsValid(capsule, "dlpack_exchange_api"))
        return NULL;
    const exchange_api *api = PyCapsule_GetPointer(capsule, "dlpack_exchange_api");
    return api->major == 1 ? api : NULL;
}

/* NULL if the array's type has no such table, or if it fails: __dlpack__ then says why. */
static dlpack_tensor *exchange(call *self, object array) {
    const exchange_api *api = table_of(self, package.exchange_api, array);
    dlpack_tensor *tensor = NULL;
    if (!api || self->borrowed_count == COUNT_OF(self->borrowed))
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
lw_tensor from_dlpack(call *self, const char *name, object array, bool writing) {
    if (self->may_be_recorded)
        hold(self, PyObject_CallFunctionObjArgs(package.refuse_recording, NULL));
    self->may_be_recorded = false;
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
        return (lw_tensor){0};
    lw_tensor tensor;
    lw_error error;
    if (versioned ? lw_from_dlpack_versioned(versioned, writing, &tensor, &error)
                  : lw_from_dlpack(plain, &tensor, &error))
        refuse(package.Error, "%s: %s", name, error.message);
    else if (is_managed_by_cuda(versioned ? versioned + 1 : plain))
        refuse(PyExc_ValueError, "%s " MANAGED_BY_CUDA, name);
    else if (writing && versioned && (versioned->flags & DLPACK_IS_COPIED))
        refuse(PyExc_ValueError, "%s exports a copy of itself, so it cannot be written", name);
    else if (is_float(tensor.dtype))
        refuse_hidden_state(self, name, array);
    return failed() ? (lw_tensor){0} : tensor;
}

static void ignore_error(void *context, const char *kind, const char *message) {
    (void)context;
    (void)kind;
    (void)message;
}

output new_dlpack_output(call *self, object like, uint32_t dtype, uint32_t rank, const int64_t *sizes) {
    const exchange_api *api = table_of(self, package.allocating_api, like);
    output made = {NULL, lw_dense(dtype, NULL, rank, sizes)};
    uint64_t prototype[6]; /* A DLTensor. */
    int64_t shape[LW_MAX_RANK], strides[LW_MAX_RANK];
    dlpack_tensor *tensor;
    if (!api || lw_to_dlpack(&made.tensor, prototype, shape, strides, NULL) != LW_OK ||
        api->allocate(prototype, &tensor, NULL, ignore_error) != 0)
        return made;
    lw_error error;
    const lw_status status = lw_from_dlpack_versioned(tensor, true, &made.tensor, &error);
    if (api->to_object(tensor, &made.array) == 0)
        hold(self, made.array);
    check(status, &error);
    return made;
}
