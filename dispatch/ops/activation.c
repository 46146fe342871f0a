/* ACTIVATION: a function of each element. On 8-bit tensors every function is a table. */
#include "dispatch/convert/pair.h"
#include "dispatch/convert/stage.h"
#include "dispatch/ops/ops.h"
#include "dispatch/rows/elementwise.h"
#include "dispatch/rows/fuse.h"
#include "dispatch/rows/sweep.h"

static const char *const function_names[] = {
    "table", "sigmoid", "tanh", "silu",  "gelu", "hard_swish", "exp",   "erf",  "gelu_tanh", "sin",
    "cos",   "log",     "pow",  "rsqrt", "sqrt", "abs",        "floor", "ceil", "round"};

typedef struct activation {
    lw_sweep sweep; /* Of the output and the input. The table takes the place of a third view. */
    bool has_table; /* The function's own, in lookup.copy. */
    uint32_t function;
    float exponent;
    const lw_float_kernel *own; /* NULL for a function of SLEEF's, and for those after them. */
    const lw_sleef_kernel *sleef;
    union {
        lw_lookup lookup;
        lw_elementwise int16;
    };
} activation;

static void run_floats(const lw_block *block, const void *plan, const lw_block_place *place) {
    const activation *job = plan;
    (void)place;
    if (job->own)
        job->own->activate(block, job->function);
    else if (LW_HAS_FLOAT_FUNCTIONS && job->function > LW_FUNCTION_POW)
        lw_plain_function(block, job->function);
    else
        job->sleef->run(block, job->function, job->exponent);
}

static lw_status find_function(const lw_call *call, activation *job) {
    const char *name = function_names[job->function];
    job->own = NULL;
    job->sleef = NULL;
    if (job->function <= LW_FUNCTION_GELU_TANH || !LW_HAS_FLOAT_FUNCTIONS)
        return lw_find_float_kernel(call, name, &job->own);
    if (job->function > LW_FUNCTION_POW)
        return LW_OK;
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
static __attribute__((noinline)) void make_table(const lw_call *call, activation *job) {
    enum { PART = 64 };
    float reals[PART];
    uint8_t *bytes = job->lookup.copy, *floats = (uint8_t *)reals;
    const lw_block block = lw_block_in_place(floats, 0, NULL, 0, 1, PART);
    for (unsigned byte = 0; byte < LW_TABLE_BYTES; byte++)
        bytes[byte] = (uint8_t)byte;
    for (unsigned first = 0; first < LW_TABLE_BYTES; first += PART) {
        cast_row(call->tiers, &job->sweep.views[1], &(lw_rows){bytes + first, floats, 0, 0, 1, PART});
        run_floats(&block, job, NULL);
        cast_row(call->tiers, &job->sweep.views[0], &(lw_rows){floats, bytes + first, 0, 0, 1, PART});
    }
    job->has_table = true;
}

static void run_bytes(const lw_block *block, const void *plan, const lw_block_place *place) {
    const activation *job = plan;
    (void)place;
    lw_run_lookup(&job->lookup, block);
}

static void run_int16(const lw_block *block, const void *plan, const lw_block_place *place) {
    (void)place;
    lw_run_elementwise(&((const activation *)plan)->int16, block);
}

static bool is_int16(const activation *job) {
    return LW_HAS_INTEGER_FUNCTIONS && job->sweep.views[1].dtype == LW_INT16 &&
           job->function != LW_FUNCTION_TABLE;
}

static lw_status take_function(const lw_call *call, activation *job) {
    const lw_view *table = &job->sweep.views[2];
    if (job->function == LW_FUNCTION_TABLE)
        return lw_plan_lookup(call, table, &job->sweep.views[0], &job->lookup);
    if (table->dtype != LW_ABSENT)
        return LW_REFUSE(&call->report, "table.dtype is %s, but with function %u the tensor must be absent",
                         table->type->name, (unsigned)job->function);
    if (is_int16(job))
        return lw_prepare_int16_function(call, job->function, job->sweep.views, &job->int16);
    job->lookup.kernel = lw_find_lookup(call->tiers);
    return find_function(call, job);
}

static lw_status plan(const lw_call *call, void *memory) {
    const lw_report *report = &call->report;
    struct {
        uint32_t function, reserved;
        float exponent;
        uint32_t also_reserved;
    } given;
    lw_read_params(call, offsetof(lw_activation_command, function), &given, sizeof given);
    if (given.function > LW_FUNCTION_ROUND)
        return LW_REFUSE(report, "function is %u, but must be from 0 to 18", (unsigned)given.function);
    if (given.reserved | given.also_reserved)
        return LW_REFUSE(report, "reserved is not zero");
    if ((given.exponent != 0) != (given.function == LW_FUNCTION_POW) || !__builtin_isfinite(given.exponent))
        return LW_REFUSE(report, "exponent is %g, but must be %s", (double)given.exponent,
                         given.function == LW_FUNCTION_POW ? "finite and not 0"
                                                           : "0 with any function but pow");
    const unsigned options = given.function == LW_FUNCTION_TABLE ? LW_VIEW_IGNORE_QUANT : 0;
    activation *job = memory;
    lw_view *output = &job->sweep.views[0], *input = output + 1, *table = output + 2;
    LW_TRY(lw_open_tensor(call, LW_MEMBER(activation, input), options, input));
    LW_TRY(
        lw_open_tensor(call, LW_MEMBER(activation, table), LW_VIEW_OPTIONAL | LW_VIEW_IGNORE_QUANT, table));
    LW_TRY(lw_open_tensor(call, LW_MEMBER(activation, output), options | LW_VIEW_OUTPUT, output));
    job->function = given.function;
    if (!is_int16(job))
        LW_TRY(lw_check_floats_or_bytes(input, output, report));
    LW_TRY(lw_check_pair(call, input, output, LW_ROUND_DEFAULT, ""));

    const bool floats = input->dtype == LW_FP32;
    job->exponent = given.exponent;
    job->has_table = false;
    LW_TRY(take_function(call, job));
    if (is_int16(job)) {
        lw_name_kernel(call, "integers", job->int16.integers->tier);
        job->sweep.kind = (lw_sweep_kind){run_int16, 2, .picoseconds = 500};
        return lw_plan_sweep(call, &job->sweep);
    }
    lw_name_kernel(call, floats ? function_names[job->function] : "table",
                   !floats      ? job->lookup.kernel->tier
                   : job->own   ? job->own->tier
                   : job->sleef ? job->sleef->tier
                                : LW_TIER_SCALAR);
    const unsigned picoseconds = !floats ? 120 : given.function > LW_FUNCTION_GELU_TANH ? 1200 : 300;
    job->sweep.kind = (lw_sweep_kind){floats ? run_floats : run_bytes, 2, .picoseconds = picoseconds};
    return lw_plan_sweep(call, &job->sweep);
}

static bool lacks_table(const activation *job) {
    return job->function != LW_FUNCTION_TABLE && job->sweep.kind.run == run_bytes && !job->has_table;
}

static lw_status keep(const lw_call *call, void *memory, uint8_t *unused) {
    activation *job = memory;
    (void)unused;
    if (lacks_table(job) && !lw_has_arrays(job->sweep.views, 2))
        make_table(call, job);
    return LW_OK;
}

static lw_status bind(lw_call *call, void *memory) {
    activation *job = memory;
    lw_view *table = &job->sweep.views[2];
    LW_TRY(lw_bind_sweep(call, job));
    if (is_int16(job))
        return lw_has_arrays(job->sweep.views, 2) ? take_function(call, job) : LW_OK;
    if (lacks_table(job))
        make_table(call, job);
    job->lookup.table = job->lookup.copy;
    if (job->function == LW_FUNCTION_TABLE)
        LW_TRY(lw_bind_lookup(call, table, &job->sweep.views[0], &job->lookup));
    return lw_check_scratch_apart(call, table);
}

const lw_op lw_op_activation = {sizeof(activation), plan, bind, lw_run_sweep,
                                .keep = LW_HAS_PREPARED ? keep : NULL};
