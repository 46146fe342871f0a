/* The module lanewise._core. lanewise/_core.pyi gives its signatures. */
#include "call.h"

package_objects package;

PLAIN_FUNCTION(tier) {
    lw_machine machine = {0};
    WITHOUT_GIL(lw_query_machine(&context, &machine, &error))
    return failed() ? NULL : hold(self, Py_BuildValue("s", machine.tier));
}

PLAIN_FUNCTION(version) {
    return hold(self, Py_BuildValue("iii", LW_VERSION_MAJOR, LW_VERSION_MINOR, LW_VERSION_PATCH));
}

/* clang-format off */
#define FUNCTIONS(X)                                                                                         \
    X(tier) X(version) X(set_threads) X(get_threads) X(lend_threads) X(dynamic_layer) X(inspect)                                              \
    X(convert) X(binary) X(pool) X(activate) X(activation_table) X(softmax) X(dynamic_quantize)              \
    X(reduce) X(layer) X(pack) X(multiplier) X(preprocess) X(attention)                                      \
    X(pack_blocks) X(linear) X(embedding)                                                                    \
    X(lstm) X(svdf) X(norm) X(rotary) X(gated) X(power)                                                                      \
    X(load_program) X(program_symbols) X(program_tensors) X(program_tensor) X(bind_program)                  \
    X(fill_input) X(run_program) X(fetch_output) X(reset_program)                                            \
    X(operation) X(new_builder) X(add_symbol) X(add_tensor) X(add_command) X(build_program)                  \
    X(tensor_bytes) X(run_as_given) X(add_formula) X(add_condition) X(gather) X(resize)
/* clang-format on */
#define DECLARE(name) extern const function name##_function;
#define ADDRESS(name) &name##_function,

FUNCTIONS(DECLARE)
static const function *const functions[] = {FUNCTIONS(ADDRESS)};

static object enter(object index, const object *arguments, Py_ssize_t count) {
    const function *chosen = functions[PyLong_AsLongLong(index)];
    if ((size_t)count != chosen->arguments)
        return refuse(PyExc_TypeError, "%s takes %zu arguments", chosen->name, chosen->arguments);
    call self;
    self.held_count = self.borrowed_count = 0;
    self.may_be_recorded = true;
    object result = chosen->body(&self, arguments);
    if (failed())
        result = NULL;
    Py_IncRef(result);
    end_call(&self);
    return result;
}

static object import(const char *module_name, const char *name) {
    object module = failed() ? NULL : PyImport_ImportModule(module_name);
    object found = module ? PyObject_GetAttrString(module, name) : NULL;
    Py_DecRef(module);
    return found;
}

static object intern(const char *name) {
    return failed() ? NULL : PyUnicode_InternFromString(name);
}

static void find_package(void) {
    package.ndarray = import("numpy", "ndarray");
    package.Error = import("lanewise._error", "Error");
    package.PackedWeights = import("lanewise._operands", "PackedWeights");
    package.known_dtypes = import("lanewise._arrays", "known_dtypes");
    package.dtype_code = import("lanewise._arrays", "dtype_code");
    package.empty = import("lanewise._arrays", "empty");
    package.exchange_api = import("lanewise._arrays", "exchange_api");
    package.allocating_api = import("lanewise._arrays", "allocating_api");
    package.export_dlpack = import("lanewise._arrays", "export_dlpack");
    package.refuse_masked = import("lanewise._arrays", "refuse_masked");
    package.refuse_recording = import("lanewise._arrays", "refuse_recording");
    package.base = intern("base");
    package.made_for = intern("made_for");
    package.array_struct = intern("__array_struct__");
    package.dtype = intern("dtype");
    package.requires_grad = intern("requires_grad");
    package.is_neg = intern("is_neg");
    package.quant_parts = intern("_quant_parts");
    package.packed_parts = intern("_packed_parts");
}

static void add_function(object module, size_t index) {
    static PyMethodDef methods[COUNT_OF(functions)];
    const char *name = functions[index]->name;
    methods[index] = (PyMethodDef){name, (PyCFunction)(void (*)(void))enter, METH_FASTCALL, NULL};
    object number = PyLong_FromLongLong((long long)index);
    object made = number ? PyCMethod_New(&methods[index], number, NULL, NULL) : NULL;
    PyModule_AddObjectRef(module, name, made);
    Py_DecRef(made);
    Py_DecRef(number);
}

// NOLINTNEXTLINE(bugprone-reserved-identifier,misc-use-internal-linkage): Python looks for this name.
__attribute__((visibility("default"))) object PyInit__core(void) {
    static PyModuleDef definition = {
        .m_base = PyModuleDef_HEAD_INIT, .m_name = "lanewise._core", .m_size = -1};
    find_package();
    object module = failed() ? NULL : PyModule_Create2(&definition, PYTHON_ABI_VERSION);
    for (size_t i = 0; i < COUNT_OF(functions) && !failed(); i++)
        add_function(module, i);
    if (!failed())
        return module;
    Py_DecRef(module);
    return NULL;
}
