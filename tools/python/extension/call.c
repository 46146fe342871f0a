/* What a call holds, and how it fails. */
#include "call.h"

object hold(call *self, object made) {
    if (made && self->held_count == COUNT_OF(self->held)) {
        Py_DecRef(made);
        return refuse(PyExc_SystemError, "a call holds too many objects");
    }
    if (made)
        self->held[self->held_count++] = made;
    return made;
}

/* A producer's deleter may run Python code, which must not find an exception pending. */
void end_call(call *self) {
    object kind, value, traceback;
    PyErr_Fetch(&kind, &value, &traceback);
    for (size_t i = 0; i < self->borrowed_count; i++)
        if (self->borrowed[i]->deleter)
            self->borrowed[i]->deleter(self->borrowed[i]);
    for (size_t i = 0; i < self->held_count; i++)
        Py_DecRef(self->held[i]);
    PyErr_Restore(kind, value, traceback);
}

object refuse(object kind, const char *format, ...) {
    if (!failed()) {
        va_list arguments;
        va_start(arguments, format);
        PyErr_FormatV(kind, format, arguments);
        va_end(arguments);
    }
    return NULL;
}

bool check(lw_status status, const lw_error *error) {
    if (status != LW_OK)
        refuse(package.Error, "%s", error->message);
    return !failed();
}

void execute(const void *command, size_t bytes) {
    WITHOUT_GIL(lw_execute(&context, command, bytes, &error))
}

void infer_sizes(const void *command, size_t bytes, int64_t sizes[LW_MAX_RANK]) {
    const bool inferred = !failed() && lw_infer_sizes(command, bytes, 0, sizes, NULL) == LW_OK;
    for (unsigned axis = 0; axis < LW_MAX_RANK; axis++)
        if (!inferred || sizes[axis] == LW_ANY_SIZE)
            sizes[axis] = 0;
}
