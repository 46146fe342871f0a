/* Numbers, text and sequences. */
#include "call.h"

#include <stdio.h>
#include <string.h>

bool is_a(object value, PyTypeObject *type) {
    return value && (Py_TYPE(value) == type || PyType_IsSubtype(Py_TYPE(value), type));
}

object optional_attribute(call *self, object value, object name) {
    if (failed())
        return NULL;
    object found = hold(self, PyObject_GetAttr(value, name));
    if (!found && PyErr_ExceptionMatches(PyExc_AttributeError))
        PyErr_Clear();
    return found;
}

object item_of(call *self, object sequence, Py_ssize_t index) {
    return failed() ? NULL : hold(self, PySequence_GetItem(sequence, index));
}

/* Forgets an exception that only says that a value is of the wrong kind, for a better message to follow. */
static void forget_mismatch(void) {
    if (PyErr_ExceptionMatches(PyExc_TypeError) || PyErr_ExceptionMatches(PyExc_OverflowError))
        PyErr_Clear();
}

Py_ssize_t length_of(object value) {
    if (failed() || Py_TYPE(value) == &PyLong_Type || Py_TYPE(value) == &PyFloat_Type ||
        is_a(value, &PyUnicode_Type))
        return -1;
    const Py_ssize_t length = PySequence_Size(value);
    if (length < 0)
        forget_mismatch();
    return length;
}

bool read_flag(object value) {
    return !failed() && PyObject_IsTrue(value) > 0;
}

int64_t read_integer(const char *name, object value, int64_t least, int64_t most) {
    if (failed())
        return 0;
    const long long number = PyLong_AsLongLong(value);
    if (!failed() && number >= least && number <= most)
        return number;
    forget_mismatch();
    refuse(PyExc_ValueError, "%s is %.80R, but must be from %lld to %lld, and whole", name, value,
           (long long)least, (long long)most);
    return 0;
}

double read_real(const char *name, object value) {
    if (failed())
        return 0;
    const double number = PyFloat_AsDouble(value);
    if (!failed())
        return number;
    forget_mismatch();
    refuse(PyExc_TypeError, "%s is %.80R, but must be a number", name, value);
    return 0;
}

const char *read_text(object value) {
    return failed() || value == Py_None ? NULL : PyUnicode_AsUTF8AndSize(value, NULL);
}

void *read_bytes(object value, size_t *bytes) {
    char *data = NULL;
    Py_ssize_t size = 0;
    if (!failed())
        PyBytes_AsStringAndSize(value, &data, &size);
    *bytes = (size_t)size;
    return data;
}

uint32_t read_choice(const char *name, object value, const char *const *choices, size_t count) {
    if (failed())
        return 0;
    const bool is_text = is_a(value, &PyUnicode_Type);
    for (uint32_t i = 0; i < count; i++)
        if (choices[i] ? is_text && !PyUnicode_CompareWithASCIIString(value, choices[i]) : value == Py_None)
            return i;
    char list[128] = "";
    for (size_t i = 0; i < count; i++)
        if (choices[i])
            snprintf(list + strlen(list), sizeof list - strlen(list), "%s%s", *list ? ", " : "", choices[i]);
    refuse(PyExc_ValueError, "%s is %.80R, but must be one of %s", name, value, list);
    return 0;
}

bool has_entries(const char *name, object value, const char *unit, uint32_t count) {
    const Py_ssize_t length = length_of(value);
    if (length >= 0 && length != (Py_ssize_t)count)
        refuse(PyExc_ValueError, "%s has %zd entries, but must be one number, or one for each of %u %s", name,
               length, (unsigned)count, unit);
    return length >= 0;
}

void read_integers(call *self, const char *name, object value, const char *unit, uint32_t count,
                   int64_t least, int64_t most, uint32_t *entries) {
    const bool listed = has_entries(name, value, unit, count);
    for (uint32_t i = 0; i < count; i++)
        entries[i] = (uint32_t)read_integer(name, listed ? item_of(self, value, i) : value, least, most);
}

void read_reals(call *self, const char *name, object value, const char *unit, uint32_t count,
                float *entries) {
    const bool listed = has_entries(name, value, unit, count);
    for (uint32_t i = 0; i < count; i++)
        entries[i] = (float)read_real(name, listed ? item_of(self, value, i) : value);
}

lw_requant_params read_requant(call *self, uint32_t requant, object clamp) {
    lw_requant_params params = {.requant = requant};
    if (clamp == Py_None)
        return params;
    if (length_of(clamp) != 2)
        refuse(PyExc_ValueError, "clamp is %.80R, but must be (min, max)", clamp);
    params.activation = LW_ACTIVATION_CLAMP;
    params.min = (float)read_real("clamp's min", item_of(self, clamp, 0));
    params.max = (float)read_real("clamp's max", item_of(self, clamp, 1));
    return params;
}

lw_requant_params read_arithmetic(call *self, object fixed_point, object clamp) {
    return read_requant(self, read_flag(fixed_point) ? LW_REQUANT_DOUBLE_ROUND : LW_REQUANT_FLOAT, clamp);
}

uint32_t read_shape(call *self, const char *name, object value, int64_t least, int64_t sizes[LW_MAX_RANK]) {
    const Py_ssize_t rank = length_of(value);
    if (rank < 0 || rank > LW_MAX_RANK) {
        refuse(PyExc_ValueError, "%s is %.80R, but must be at most %d sizes", name, value, LW_MAX_RANK);
        return 0;
    }
    for (Py_ssize_t axis = 0; axis < rank; axis++)
        sizes[axis] = read_integer(name, item_of(self, value, axis), least, INT64_MAX);
    return (uint32_t)rank;
}

object new_shape(call *self, uint32_t rank, const int64_t *sizes) {
    object shape = failed() ? NULL : hold(self, PyTuple_New(rank));
    for (uint32_t axis = 0; axis < rank && !failed(); axis++)
        PyTuple_SetItem(shape, axis, PyLong_FromLongLong(sizes[axis]));
    return failed() ? NULL : shape;
}
