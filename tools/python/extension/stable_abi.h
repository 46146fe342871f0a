/* The part of CPython's stable ABI, as of 3.10, that the extension uses. It is restated so that the package
 * builds where Python's headers are not installed. The wheel stage compiles this after the real Python.h,
 * which checks every declaration. */
#ifndef LANEWISE_PYTHON_STABLE_ABI_H
#define LANEWISE_PYTHON_STABLE_ABI_H

#include <stdarg.h>
#include <sys/types.h>

// NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp)
#ifndef Py_PYTHON_H
typedef ssize_t Py_ssize_t;
typedef struct PyTypeObject PyTypeObject;
typedef struct PyThreadState PyThreadState;

typedef struct PyObject {
    Py_ssize_t ob_refcnt;
    PyTypeObject *ob_type;
} PyObject;

typedef PyObject *(*PyCFunction)(PyObject *, PyObject *);
typedef struct PyMethodDef {
    const char *ml_name;
    PyCFunction ml_meth;
    int ml_flags;
    const char *ml_doc;
} PyMethodDef;

typedef struct PyModuleDef {
    struct {
        PyObject ob_base;
        PyObject *(*m_init)(void);
        Py_ssize_t m_index;
        PyObject *m_copy;
    } m_base;
    const char *m_name, *m_doc;
    Py_ssize_t m_size;
    PyMethodDef *m_methods;
    void *m_slots, *m_traverse, *m_clear, *m_free;
} PyModuleDef;

#define PyModuleDef_HEAD_INIT {{1, 0}, 0, 0, 0}
#define PYTHON_ABI_VERSION 3
#define METH_FASTCALL 0x80
#define Py_None (&_Py_NoneStruct)
#define Py_TYPE(object) ((object)->ob_type)
#endif

extern PyObject _Py_NoneStruct;
// NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp)
extern PyTypeObject PyBytes_Type, PyFloat_Type, PyLong_Type, PyUnicode_Type;
extern PyObject *PyExc_AttributeError, *PyExc_OverflowError, *PyExc_SystemError, *PyExc_TypeError,
    *PyExc_ValueError;

void Py_IncRef(PyObject *object);
void Py_DecRef(PyObject *object);
PyObject *Py_BuildValue(const char *format, ...);
int PyArg_UnpackTuple(PyObject *tuple, const char *name, Py_ssize_t least, Py_ssize_t most, ...);

PyObject *PyErr_Occurred(void);
int PyErr_ExceptionMatches(PyObject *kind);
void PyErr_Clear(void);
void PyErr_Fetch(PyObject **kind, PyObject **value, PyObject **traceback);
void PyErr_Restore(PyObject *kind, PyObject *value, PyObject *traceback);
PyObject *PyErr_FormatV(PyObject *kind, const char *format, va_list arguments);
PyObject *PyErr_NoMemory(void);

PyThreadState *PyEval_SaveThread(void);
void PyEval_RestoreThread(PyThreadState *state);

PyObject *PyImport_ImportModule(const char *name);
PyObject *PyModule_Create2(PyModuleDef *definition, int version);
int PyModule_AddObjectRef(PyObject *module, const char *name, PyObject *value);
PyObject *PyCMethod_New(PyMethodDef *definition, PyObject *self, PyObject *module, PyTypeObject *owner);

int PyType_IsSubtype(PyTypeObject *type, PyTypeObject *base);
PyObject *PyObject_GetAttr(PyObject *object, PyObject *name);
PyObject *PyObject_GetAttrString(PyObject *object, const char *name);
PyObject *PyObject_CallFunctionObjArgs(PyObject *callable, ...);
int PyObject_IsTrue(PyObject *object);

PyObject *PyCapsule_New(void *pointer, const char *name, void (*destructor)(PyObject *));
int PyCapsule_IsValid(PyObject *capsule, const char *name);
void *PyCapsule_GetPointer(PyObject *capsule, const char *name);

long long PyLong_AsLongLong(PyObject *number);
PyObject *PyLong_FromLongLong(long long value);
double PyFloat_AsDouble(PyObject *number);

PyObject *PyBytes_FromStringAndSize(const char *data, Py_ssize_t size);
int PyBytes_AsStringAndSize(PyObject *bytes, char **data, Py_ssize_t *size);
PyObject *PyMemoryView_FromMemory(char *memory, Py_ssize_t size, int flags);
PyObject *PyUnicode_InternFromString(const char *text);
const char *PyUnicode_AsUTF8AndSize(PyObject *text, Py_ssize_t *size);
int PyUnicode_CompareWithASCIIString(PyObject *text, const char *other);

PyObject *PyTuple_New(Py_ssize_t size);
int PyTuple_SetItem(PyObject *tuple, Py_ssize_t index, PyObject *item);
Py_ssize_t PyTuple_Size(PyObject *tuple);
PyObject *PyTuple_GetItem(PyObject *tuple, Py_ssize_t index);
PyObject *PyList_New(Py_ssize_t size);
int PyList_SetItem(PyObject *list, Py_ssize_t index, PyObject *item);
int PyList_Append(PyObject *list, PyObject *item);
PyObject *PyDict_GetItem(PyObject *dictionary, PyObject *key);
Py_ssize_t PySequence_Size(PyObject *sequence);
PyObject *PySequence_GetItem(PyObject *sequence, Py_ssize_t index);

#endif
