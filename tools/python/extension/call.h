/* One call from Python. The signatures, defaults and documentation are in the package; a function here gets
 * every argument by position.
 *
 * Errors are sticky: once an exception is set, each helper does nothing and gives zeros or NULL, so a
 * function reads straight through. The call owns every new reference, and a function returns a borrowed one.
 */
#ifndef LANEWISE_PYTHON_CALL_H
#define LANEWISE_PYTHON_CALL_H

#include "../../defaults/defaults.h"
#include "stable_abi.h"

#include <lanewise/lanewise.h>

#include <stdbool.h>

#define COUNT_OF(array) (sizeof(array) / sizeof *(array))

typedef PyObject *object;

/* How DLPack's DLManagedTensorVersioned starts. The library reads the rest. */
typedef struct dlpack_tensor {
    uint32_t major, minor;
    void *manager;
    void (*deleter)(struct dlpack_tensor *self);
    uint64_t flags;
} dlpack_tensor;

typedef struct call {
    size_t held_count, borrowed_count;
    bool may_be_recorded; /* Until PyTorch has been asked whether it is tracing. */
    object held[160];
    dlpack_tensor *borrowed[12];
} call;

typedef struct function {
    const char *name;
    size_t arguments;
    object (*body)(call *self, const object *given);
} function;

/* FUNCTION(name, a, b) { ... } defines name_function for module.c. The body sees `self` and `given->a`. */
#define FUNCTION(name, ...)                                                                                  \
    typedef struct {                                                                                         \
        object __VA_ARGS__;                                                                                  \
    } name##_arguments;                                                                                      \
    static object name##_body(call *self, const name##_arguments *given);                                    \
    static object name##_entry(call *self, const object *given) {                                            \
        return name##_body(self, (const name##_arguments *)given);                                           \
    }                                                                                                        \
    const function name##_function = {#name, sizeof(name##_arguments) / sizeof(object), name##_entry};       \
    static object name##_body(__attribute__((unused)) call *self,                                            \
                              __attribute__((unused)) const name##_arguments *given)

/* The same, without arguments. */
#define PLAIN_FUNCTION(name)                                                                                 \
    static object name##_body(call *self, const object *given);                                              \
    const function name##_function = {#name, 0, name##_body};                                                \
    static object name##_body(call *self, __attribute__((unused)) const object *given)

/* What the package provides, and the names of attributes. */
typedef struct package_objects {
    object Error, PackedWeights, ndarray, known_dtypes, dtype_code, empty, exchange_api, allocating_api,
        export_dlpack, refuse_masked, refuse_recording;
    object array_struct, dtype, requires_grad, is_neg, quant_parts, packed_parts, base, made_for;
} package_objects;
extern package_objects package;

/* call.c */
static inline bool failed(void) {
    return PyErr_Occurred() != NULL;
}
object hold(call *self, object made);
void end_call(call *self);
object refuse(object kind, const char *format, ...); /* PyErr_Format's format. The first error stands. */
bool check(lw_status status, const lw_error *error);
void execute(const void *command, size_t bytes);
/* The sizes of a command's first output, whose rank is set. Where the inputs do not fit they are 0, and
 * running the command says why. */
void infer_sizes(const void *command, size_t bytes, int64_t sizes[LW_MAX_RANK]);

/* Runs a library call without the GIL. It may use `context` and `error`. */
#define WITHOUT_GIL(expression)                                                                              \
    if (!failed()) {                                                                                         \
        const lw_context context = threaded_context();                                                       \
        lw_error error;                                                                                      \
        PyThreadState *const state = PyEval_SaveThread();                                                    \
        const lw_status status = (expression);                                                               \
        PyEval_RestoreThread(state);                                                                         \
        (void)context;                                                                                       \
        check(status, &error);                                                                               \
    }

/* threads.c */
lw_context threaded_context(void);

/* values.c. `name` is the argument's, for messages. */
bool is_a(object value, PyTypeObject *type);
object optional_attribute(call *self, object value, object name);
object item_of(call *self, object sequence, Py_ssize_t index);
Py_ssize_t length_of(object value); /* -1 for anything but a sequence, and for text. */
bool read_flag(object value);
int64_t read_integer(const char *name, object value, int64_t least, int64_t most);
double read_real(const char *name, object value);
const char *read_text(object value); /* NULL for None. */
void *read_bytes(object value, size_t *bytes);
/* The index of the value among the choices. A choice of NULL stands for None. */
uint32_t read_choice(const char *name, object value, const char *const *choices, size_t count);
/* Whether the value is a sequence, which must then have `count` entries. `unit` says what they are. */
bool has_entries(const char *name, object value, const char *unit, uint32_t count);
/* One number for all entries, or a sequence with one for each. */
void read_integers(call *self, const char *name, object value, const char *unit, uint32_t count,
                   int64_t least, int64_t most, uint32_t *entries);
void read_reals(call *self, const char *name, object value, const char *unit, uint32_t count, float *entries);
lw_requant_params read_requant(call *self, uint32_t requant, object clamp);
lw_requant_params read_arithmetic(call *self, object fixed_point, object clamp);
uint32_t read_shape(call *self, const char *name, object value, int64_t least, int64_t sizes[LW_MAX_RANK]);
object new_shape(call *self, uint32_t rank, const int64_t *sizes);

/* arrays.c */
typedef struct output {
    object array;
    lw_tensor tensor;
} output;

uint32_t read_dtype(call *self, const char *name, object value);
lw_tensor read_array(call *self, const char *name, object value);
lw_tensor read_optional_array(call *self, const char *name, object value);
lw_tensor read_writable_array(call *self, const char *name, object value);
output new_output(call *self, object like, uint32_t dtype, uint32_t rank, const int64_t *sizes);
/* `out`, or without it a new array of the kind of `like`, and of `dtype` or else the usual one. */
output read_output(call *self, object out, object dtype, object like, uint32_t usual, uint32_t rank,
                   const int64_t *sizes);
void *first_element(const lw_tensor *tensor);
/* Copies `source` into a numpy array, unless it is anything but a dense one of that dtype and shape. */
bool copy_if_alike(object source, object target);

/* dlpack.c */
lw_tensor from_dlpack(call *self, const char *name, object array, bool writing);
/* The quick way to an output. Without an array in the result, the package makes one, or says why it cannot.
 */
output new_dlpack_output(call *self, object like, uint32_t dtype, uint32_t rank, const int64_t *sizes);

/* layers.c: what lw_pack_weights makes of a command, as bytes. */
object pack_command(call *self, const void *command, size_t command_bytes);

/* operations.c: the LW_FUNCTION_ value of a name. */
uint32_t read_function(const char *name, object value);

/* programs.c: a file that the library made, as bytes. It is freed either way. */
object take_program(call *self, void *file, size_t bytes);

/* operands.c */
uint32_t read_axis(const char *name, object value, uint32_t rank);
void apply_quant(call *self, const char *name, lw_tensor *tensor, object quant);
lw_tensor read_operand(call *self, const char *name, object array, object quant);
void read_packed(call *self, object data, lw_tensor *weights); /* From bytes, or a dense vector of them. */
size_t vector_length(const char *name, const lw_tensor *vector, uint32_t dtype); /* It must be dense. */
lw_tensor read_weights(call *self, object weights, object quant);
void refuse_missing_quant(const char *name); /* Unless the name is NULL. */
void need_quant(const char *name, const lw_tensor *tensor);
object quant_of_table(call *self, object table); /* What activation_table made it for, or NULL. */

/* window.c: how a kernel moves over [batch, spatial..., C]. */
typedef struct window {
    uint32_t axes;
    uint32_t stride[LW_MAX_SPATIAL], dilation[LW_MAX_SPATIAL];
    uint32_t pad_before[LW_MAX_SPATIAL], pad_after[LW_MAX_SPATIAL];
} window;

window read_window(call *self, uint32_t rank, object stride, object dilation, object padding);
void read_per_axis(call *self, const window *moves, const char *name, object value, int64_t least,
                   uint32_t *entries);

#define SET_WINDOW(command, moves)                                                                           \
    for (uint32_t each = 0; each < (moves).axes; each++) {                                                   \
        (command).stride[each] = (moves).stride[each];                                                       \
        (command).dilation[each] = (moves).dilation[each];                                                   \
        (command).pad_before[each] = (moves).pad_before[each];                                               \
        (command).pad_after[each] = (moves).pad_after[each];                                                 \
    }

#endif
