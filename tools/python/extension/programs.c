/* Running programs. A capsule holds an open one with its memories, and serves one thread at a time. */
#include "call.h"

#include <stdlib.h>
#include <string.h>

#define CAPSULE "lanewise.program"

typedef struct loaded {
    object file;
    lw_program program;
    void *memories[LW_MAX_MEMORIES];
    lw_schedule *schedule; /* Made by the first run, and again when the number of threads changes. */
    uint32_t threads;
    void *scratch;
    size_t scratch_bytes;
} loaded;

static void unload(object capsule) {
    loaded *held = PyCapsule_GetPointer(capsule, CAPSULE);
    for (uint32_t i = 0; i < LW_MAX_MEMORIES; i++)
        free(held->memories[i]);
    lw_free_schedule(held->schedule);
    free(held->scratch);
    Py_DecRef(held->file);
    free(held);
}

static lw_program *program_of(object capsule) {
    loaded *held = failed() ? NULL : PyCapsule_GetPointer(capsule, CAPSULE);
    return held ? &held->program : NULL;
}

static void attach(loaded *held, uint32_t index) {
    enum { CACHE_LINE = 64 };
    lw_memory_info wanted = {0};
    WITHOUT_GIL(lw_program_memory(&held->program, index, &wanted, &error))
    if (failed())
        return;
    const size_t alignment = wanted.alignment > CACHE_LINE ? wanted.alignment : CACHE_LINE;
    void **memory = &held->memories[index];
    if (wanted.bytes >= SIZE_MAX || posix_memalign(memory, alignment, (size_t)wanted.bytes + 1) != 0)
        refuse(package.Error, "there is no memory for the %llu bytes of '%s'",
               (unsigned long long)wanted.bytes, wanted.name);
    WITHOUT_GIL(lw_attach_memory(&held->program, index, *memory, (size_t)wanted.bytes, &error))
}

FUNCTION(load_program, file) {
    size_t bytes;
    const void *file = read_bytes(given->file, &bytes);
    loaded *held = failed() ? NULL : calloc(1, sizeof *held);
    object capsule = held ? PyCapsule_New(held, CAPSULE, unload) : NULL;
    if (!capsule) {
        free(held);
        return failed() ? NULL : PyErr_NoMemory();
    }
    hold(self, capsule);
    Py_IncRef(held->file = given->file);
    lw_info info;
    WITHOUT_GIL(lw_open_program(&held->program, file, bytes, &error))
    for (uint32_t i = 0; !failed() && i < held->program.memory_count; i++)
        attach(held, i);
    WITHOUT_GIL(lw_query_program(&context, &held->program, &info, &error))
    return capsule;
}

/* Names are any bytes, so they go as such. */
FUNCTION(program_symbols, program) {
    const lw_program *program = program_of(given->program);
    object symbols = program ? hold(self, PyTuple_New(program->symbol_count)) : NULL;
    lw_symbol symbol;
    lw_error error;
    for (uint32_t i = 0; symbols && i < program->symbol_count; i++)
        if (check(lw_program_symbol(program, i, &symbol, &error), &error))
            PyTuple_SetItem(symbols, i, Py_BuildValue("yL", symbol.name, (long long)symbol.value));
    return symbols;
}

static lw_tensor_info read_tensor(object capsule, object index) {
    const lw_program *program = program_of(capsule);
    lw_tensor_info info = {0};
    lw_error error;
    if (program)
        check(
            lw_program_tensor(program, (uint32_t)read_integer("index", index, 0, UINT32_MAX), &info, &error),
            &error);
    return info;
}

/* The indices of the tensors of one kind. */
FUNCTION(program_tensors, program, kind) {
    static const char *const kinds[] = {
        [LW_TENSOR_INPUT] = "input", [LW_TENSOR_OUTPUT] = "output", [LW_TENSOR_PERSISTENT] = "persistent"};
    const uint32_t kind = read_choice("kind", given->kind, kinds, COUNT_OF(kinds));
    const lw_program *program = program_of(given->program);
    object found = program ? hold(self, Py_BuildValue("[]")) : NULL;
    lw_tensor_info info;
    lw_error error;
    for (uint32_t i = 0; found && !failed() && i < program->tensor_count; i++)
        if (check(lw_program_tensor(program, i, &info, &error), &error) && info.kind == kind) {
            object index = PyLong_FromLongLong(i);
            if (index)
                PyList_Append(found, index);
            Py_DecRef(index);
        }
    return found;
}

/* Gives the name, dtype and shape, each size's symbol or -1, and (scale, zero point) if that is fixed. */
FUNCTION(program_tensor, program, index) {
    const lw_tensor_info info = read_tensor(given->program, given->index);
    const lw_quant *quant = &info.tensor.quant;
    const uint32_t rank = info.tensor.logical.rank;
    int64_t symbols[LW_MAX_RANK] = {0};
    for (uint32_t axis = 0; axis < rank; axis++)
        symbols[axis] = info.symbols[axis] == LW_NO_INDEX ? -1 : (int64_t)info.symbols[axis];
    object shape = new_shape(self, rank, info.tensor.logical.sizes), sources = new_shape(self, rank, symbols);
    object pair = Py_None;
    if (!failed() && quant->scheme == LW_QUANT_PER_TENSOR && quant->param_count == 0) {
        const double scale = info.tensor.flags & LW_INVERSE_SCALE ? 1.0 / quant->scale : quant->scale;
        pair = hold(self, Py_BuildValue("di", scale, (int)quant->zero_point));
    }
    return failed() ? NULL
                    : hold(self, Py_BuildValue("yIOOO", info.name, (unsigned)info.tensor.dtype, shape,
                                               sources, pair));
}

/* The bytes of a dense tensor, which last as long as the program; or None for any other layout. */
FUNCTION(tensor_bytes, program, index) {
    enum { BUFFER_WRITE = 0x200 };
    const lw_tensor tensor = read_tensor(given->program, given->index).tensor;
    const lw_strided_view *view = &tensor.logical;
    const lw_tensor dense = lw_dense(tensor.dtype, NULL, view->rank, view->sizes);
    bool is_dense =
        tensor.physical_kind == LW_STRIDED && !tensor.physical.strided.rank && dense.storage.nbytes;
    for (uint32_t axis = 0; axis < view->rank; axis++)
        is_dense &= view->sizes[axis] == 1 || view->strides_bytes[axis] == dense.logical.strides_bytes[axis];
    if (failed() || !is_dense || !tensor.storage.addr)
        return Py_None;
    return hold(self, PyMemoryView_FromMemory(first_element(&tensor), (Py_ssize_t)dense.storage.nbytes,
                                              BUFFER_WRITE));
}

object take_program(call *self, void *file, size_t bytes) {
    object made = failed() ? NULL : hold(self, PyBytes_FromStringAndSize(file, (Py_ssize_t)bytes));
    lw_free_program(file);
    return made;
}

/* `values` has one for each symbol, or None where it is not given. */
FUNCTION(bind_program, program, values) {
    const lw_program *program = program_of(given->program);
    lw_symbol symbols[LW_MAX_SYMBOLS];
    uint32_t count = 0;
    for (uint32_t i = 0; program && !failed() && i < program->symbol_count && i < LW_MAX_SYMBOLS; i++) {
        object value = item_of(self, given->values, i);
        lw_symbol *symbol = &symbols[count];
        lw_error error;
        if (value && value != Py_None && check(lw_program_symbol(program, i, symbol, &error), &error)) {
            symbol->value = read_integer(symbol->name, value, 0, INT64_MAX);
            count++;
        }
    }
    void *file = NULL;
    size_t bytes = 0;
    WITHOUT_GIL(lw_bind_program(&context, program, symbols, count, &file, &bytes, &error))
    return take_program(self, file, bytes);
}

/* An array of the tensor's dtype holds stored values, and one of floats real ones. */
static lw_tensor as_seen_by(call *self, const lw_tensor *array, const lw_tensor_info *info) {
    lw_tensor tensor = info->tensor;
    const bool real = is_float(array->dtype) && (is_float(tensor.dtype) || tensor.quant.scheme);
    const uint32_t rank = tensor.logical.rank;
    if (!failed() && ((array->dtype != tensor.dtype && !real) || array->logical.rank != rank ||
                      memcmp(array->logical.sizes, tensor.logical.sizes, rank * sizeof(int64_t)) != 0)) {
        object found = new_shape(self, array->logical.rank, array->logical.sizes);
        object wanted = new_shape(self, rank, tensor.logical.sizes);
        refuse(PyExc_ValueError, "the array for '%s' is %s of shape %R, but must be %s of shape %R",
               info->name, lw_dtype_name(array->dtype), found, lw_dtype_name(tensor.dtype), wanted);
    }
    if (!real) {
        tensor.quant = (lw_quant){0};
        tensor.flags = 0;
    }
    return tensor;
}

FUNCTION(fill_input, program, index, array) {
    const lw_tensor_info info = read_tensor(given->program, given->index);
    const lw_tensor array = read_array(self, "an input", given->array);
    const lw_tensor target = as_seen_by(self, &array, &info);
    const lw_convert_command command = lw_make_convert(&array, &target);
    execute(&command, sizeof command);
    return Py_None;
}

static lw_status schedule_for(const lw_context *context, loaded *held, lw_error *error) {
    lw_schedule *schedule = NULL;
    lw_schedule_info info = {0};
    const lw_status status = lw_schedule_program(context, &held->program, &schedule, error);
    if (status != LW_OK)
        return status;
    lw_query_schedule(schedule, &info, NULL);
    lw_free_schedule(held->schedule);
    free(held->scratch);
    held->schedule = schedule;
    held->threads = context->threads;
    /* If this fails, the run tries again and reports it. */
    held->scratch = info.scratch_bytes < SIZE_MAX ? malloc((size_t)info.scratch_bytes) : NULL;
    held->scratch_bytes = held->scratch ? (size_t)info.scratch_bytes : 0;
    return LW_OK;
}

static lw_status run_loaded(lw_context context, loaded *held, lw_error *error) {
    const bool is_ready = held->schedule && held->threads == context.threads;
    const lw_status status = is_ready ? LW_OK : schedule_for(&context, held, error);
    if (status != LW_OK)
        return status;
    context.scratch = held->scratch;
    context.scratch_bytes = held->scratch_bytes;
    return lw_run_schedule(&context, held->schedule, held->memories, held->program.memory_count, NULL, error);
}

FUNCTION(run_program, program) {
    loaded *held = PyCapsule_GetPointer(given->program, CAPSULE);
    WITHOUT_GIL(run_loaded(context, held, &error))
    return Py_None;
}

/* A whole run in one call, which small models need. `inputs` are arrays on the program's own bytes, and each
 * of `outputs` gives a copy of one. It gives None, without running, if an array would have to be converted.
 */
FUNCTION(run_as_given, program, arrays, inputs, outputs) {
    loaded *held = PyCapsule_GetPointer(given->program, CAPSULE);
    const Py_ssize_t inputs = PyTuple_Size(given->inputs), outputs = PyTuple_Size(given->outputs);
    if (outputs <= 0 || PyTuple_Size(given->arrays) != inputs)
        return Py_None;
    for (Py_ssize_t i = 0; i < inputs; i++)
        if (!copy_if_alike(PyTuple_GetItem(given->arrays, i), PyTuple_GetItem(given->inputs, i)))
            return Py_None;
    WITHOUT_GIL(run_loaded(context, held, &error))
    object results = failed() ? NULL : hold(self, PyList_New(outputs));
    for (Py_ssize_t i = 0; i < outputs && !failed(); i++)
        PyList_SetItem(results, i, PyObject_CallFunctionObjArgs(PyTuple_GetItem(given->outputs, i), NULL));
    return results;
}

FUNCTION(reset_program, program) {
    const lw_program *program = program_of(given->program);
    WITHOUT_GIL(lw_reset_program(program, &error))
    return Py_None;
}

FUNCTION(fetch_output, program, index, dequantize, like, out) {
    const lw_tensor_info info = read_tensor(given->program, given->index);
    const bool real = read_flag(given->dequantize) && info.tensor.quant.scheme;
    const output result =
        read_output(self, given->out, Py_None, given->like, real ? LW_FP32 : info.tensor.dtype,
                    info.tensor.logical.rank, info.tensor.logical.sizes);
    if (real && !is_float(result.tensor.dtype))
        return refuse(PyExc_TypeError, "dequantize is set, but the array for '%s' is not of floats",
                      info.name);
    const lw_tensor source = as_seen_by(self, &result.tensor, &info);
    const lw_convert_command command = lw_make_convert(&source, &result.tensor);
    execute(&command, sizeof command);
    return result.array;
}
