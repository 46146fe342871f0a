/* ACTIVATION: a function of each element. On 8-bit tensors every function is a table. */
#include "abi/tensor/overlap.h"
#include "dispatch/convert/box.h"
#include "dispatch/convert/pair.h"
#include "dispatch/convert/stage.h"
#include "dispatch/ops/ops.h"
#include "dispatch/rows/fuse.h"
#include "dispatch/rows/sweep.h"

#include <lanewise/describe.h>

static const lw_lookup_kernel *const kernels[] = {LW_LOOKUP_KERNELS(LW_ROW)};

const lw_lookup_kernel *lw_find_lookup(lw_tiers tiers) {
    const lw_lookup_kernel *kernel;
    LW_PICK(kernel, kernels, tiers);
    return kernel;
}

static const char *const function_names[] = {"table",      "sigmoid", "tanh", "silu",      "gelu",
                                             "hard_swish", "exp",     "erf",  "gelu_tanh", "sin",
                                             "cos",        "log",     "pow"};

static __attribute__((noinline)) void copy_table(lw_tiers tiers, const lw_view *table, uint8_t *copy) {
    lw_box box;
    lw_box_init(&box);
    box.extent[0] = LW_TABLE_BYTES;
    box.strides[0] = 1;
    lw_read_box(tiers, table, &box, copy);
}

lw_status lw_prepare_lookup(const lw_call *call, lw_view *table, const lw_view *output, lw_lookup *lookup) {
    const lw_report *report = &call->report;
    if (output->type->bytes != 1)
        return LW_REFUSE(report, "%s.dtype is %s, but with a table must be int8 or uint8", output->name,
                         output->type->name);
    if (table->dtype != output->dtype)
        return LW_REFUSE(report, "%s.dtype is %s, but must be that of %s, %s", table->name,
                         table->dtype ? table->type->name : "0 (absent)", output->name, output->type->name);
    if (table->rank != 1 || table->elements != LW_TABLE_BYTES)
        return LW_REFUSE(report, "%s.sizes give %lld elements on %u axes, but must be [256]", table->name,
                         (long long)table->elements, (unsigned)table->rank);
    lookup->kernel = lw_find_lookup(call->tiers);
    if (call->purpose != LW_TO_EXECUTE)
        return LW_OK;
    LW_TRY(lw_view_bind_data(table, &call->context, report));
    LW_TRY(lw_check_apart(output, table, false, report));
    lookup->table = table->data;
    if (table->kind != LW_STRIDED || table->strides[0] != 1) {
        copy_table(call->tiers, table, lookup->copy);
        lookup->table = lookup->copy;
    }
    return LW_OK;
}

typedef struct activation {
    uint32_t function;
    float exponent;
    const lw_float_kernel *own; /* NULL for a function of SLEEF's. */
    const lw_sleef_kernel *sleef;
    lw_lookup lookup;
} activation;

static void run_floats(const lw_block *block, const void *detail, const lw_block_place *place) {
    const activation *job = detail;
    (void)place;
    if (job->own)
        job->own->activate(block, job->function);
    else
        job->sleef->run(block, job->function, job->exponent);
}

static lw_status find_function(const lw_call *call, activation *job) {
    const char *name = function_names[job->function];
    job->own = NULL;
    if (job->function <= LW_FUNCTION_GELU_TANH)
        return lw_find_float_kernel(call, name, &job->own);
#ifdef LW_WITH_SLEEF
    static const lw_sleef_kernel *const rows[] = {LW_SLEEF_KERNELS(LW_ROW)};
    LW_PICK(job->sleef, rows, call->tiers);
    return LW_OK;
#else
    return LW_FAIL(&call->report, LW_UNSUPPORTED, "%s needs SLEEF (libsleef-dev), which this build lacks",
                   name);
#endif
}

/* One of the converter's casts, to or from the view's real values. */
static void cast_row(lw_tiers tiers, const lw_view *view, const lw_rows *row) {
    const float scale = lw_view_scale(view, 0);
    const int32_t zero_point = lw_view_zero_point(view, 0);
    const uint8_t dtype = (uint8_t)view->dtype;
    const lw_cast cast = {.scales = (const uint8_t *)&scale,
                          .zero_points = (const uint8_t *)&zero_point,
                          .divide = view->is_output != view->quant.inverse,
                          .round_mode = LW_ROUND_TO_EVEN,
                          .source_dtype = view->is_output ? LW_FP32 : dtype,
                          .target_dtype = view->is_output ? dtype : LW_FP32};
    lw_find_kernel(tiers, view->is_output ? LW_FROM_FLOAT(dtype) : LW_TO_FLOAT(dtype)).run(row, &cast);
}

/* What dequantizing, the float function and quantizing make of each byte. */
static __attribute__((noinline)) void make_table(const lw_sweep *sweep, activation *job) {
    enum { PART = 64 };
    float reals[PART];
    uint8_t *bytes = job->lookup.copy, *floats = (uint8_t *)reals;
    const lw_block block = lw_block_in_place(floats, 0, NULL, 0, 1, PART);
    for (unsigned byte = 0; byte < LW_TABLE_BYTES; byte++)
        bytes[byte] = (uint8_t)byte;
    for (unsigned first = 0; first < LW_TABLE_BYTES; first += PART) {
        cast_row(sweep->call->tiers, sweep->views[1], &(lw_rows){bytes + first, floats, 0, 0, 1, PART});
        run_floats(&block, job, NULL);
        cast_row(sweep->call->tiers, sweep->views[0], &(lw_rows){floats, bytes + first, 0, 0, 1, PART});
    }
    job->lookup.table = bytes;
}

static void run_bytes(const lw_block *block, const void *detail, const lw_block_place *place) {
    const activation *job = detail;
    (void)place;
    lw_run_lookup(&job->lookup, block);
}

static lw_status prepare(lw_sweep *sweep, lw_view *table, activation *job) {
    const lw_call *call = sweep->call;
    if (job->function == LW_FUNCTION_TABLE)
        return lw_prepare_lookup(call, table, sweep->views[0], &job->lookup);
    if (table->dtype != LW_ABSENT)
        return LW_REFUSE(&call->report, "table.dtype is %s, but with function %u the tensor must be absent",
                         table->type->name, (unsigned)job->function);
    LW_TRY(find_function(call, job));
    job->lookup.kernel = lw_find_lookup(call->tiers);
    if (sweep->run == run_bytes && call->purpose == LW_TO_EXECUTE)
        make_table(sweep, job);
    return LW_OK;
}

lw_status lw_op_activation(lw_call *call) {
    const lw_report *report = &call->report;
    struct {
        uint32_t function, reserved;
        float exponent;
        uint32_t also_reserved;
    } given;
    lw_read_params(call, offsetof(lw_activation_command, function), &given, sizeof given);
    if (given.function > LW_FUNCTION_POW)
        return LW_REFUSE(report, "function is %u, but must be from 0 to 12", (unsigned)given.function);
    if (given.reserved | given.also_reserved)
        return LW_REFUSE(report, "reserved is not zero");
    if ((given.exponent != 0) != (given.function == LW_FUNCTION_POW) || !__builtin_isfinite(given.exponent))
        return LW_REFUSE(report, "exponent is %g, but must be %s", (double)given.exponent,
                         given.function == LW_FUNCTION_POW ? "finite and not 0"
                                                           : "0 with any function but pow");
    const unsigned options = given.function == LW_FUNCTION_TABLE ? LW_VIEW_IGNORE_QUANT : 0;
    lw_view input, table, output;
    LW_TRY(lw_open_tensor(call, offsetof(lw_activation_command, input), "input", options, &input));
    LW_TRY(lw_open_tensor(call, offsetof(lw_activation_command, table), "table",
                          LW_VIEW_OPTIONAL | LW_VIEW_IGNORE_QUANT, &table));
    LW_TRY(lw_open_tensor(call, offsetof(lw_activation_command, output), "output", options | LW_VIEW_OUTPUT,
                          &output));
    LW_TRY(lw_check_floats_or_bytes(&input, &output, report));
    LW_TRY(lw_check_pair(call, &input, &output, LW_ROUND_DEFAULT, ""));

    const bool floats = input.dtype == LW_FP32;
    activation job;
    job.function = given.function;
    job.exponent = given.exponent;
    lw_sweep sweep = {.call = call,
                      .views = {&output, &input},
                      .view_count = 2,
                      .picoseconds = !floats                                  ? 120
                                     : given.function > LW_FUNCTION_GELU_TANH ? 1200
                                                                              : 300,
                      .run = floats ? run_floats : run_bytes,
                      .detail = &job};
    LW_TRY(lw_bind_operands(call, sweep.views, 2, true));
    LW_TRY(prepare(&sweep, &table, &job));
    lw_name_kernel(call, floats ? function_names[job.function] : "table",
                   !floats   ? job.lookup.kernel->tier
                   : job.own ? job.own->tier
                             : job.sleef->tier);
    LW_TRY(lw_plan_sweep(&sweep));
    if (call->purpose == LW_TO_EXECUTE)
        LW_TRY(lw_check_sweep_scratch(&sweep, &table));
    lw_run_sweep(&sweep);
    return LW_OK;
}

static lw_tensor table_like(const lw_tensor *tensor, const uint8_t *bytes) {
    lw_tensor made = lw_vector(tensor->dtype, bytes, LW_TABLE_BYTES);
    made.flags = tensor->flags;
    made.quant = tensor->quant;
    return made;
}

lw_status lw_activation_table(uint32_t function, const lw_tensor *input, const lw_tensor *output,
                              uint8_t table[LW_TABLE_BYTES], lw_error *error) {
    const lw_report report = {error, "activation_table"};
    if (!input || !output || !table)
        return LW_REFUSE(&report, "%s is NULL", !input ? "input" : !output ? "output" : "table");
    if (function == LW_FUNCTION_TABLE || function >= LW_FUNCTION_POW)
        return LW_REFUSE(&report, "function is %u, but must be from 1 to 11", (unsigned)function);
    if (lw_dtype_bytes(input->dtype) != 1 || lw_dtype_bytes(output->dtype) != 1)
        return LW_REFUSE(&report, "%s.dtype must be int8 or uint8",
                         lw_dtype_bytes(input->dtype) != 1 ? "input" : "output");
    uint8_t bytes[LW_TABLE_BYTES];
    for (unsigned byte = 0; byte < LW_TABLE_BYTES; byte++)
        bytes[byte] = (uint8_t)byte;
    const lw_tensor from = table_like(input, bytes), to = table_like(output, table);
    const lw_activation_command command = lw_make_activation(function, &from, NULL, &to);
    return lw_execute(NULL, &command, sizeof command, error);
}
