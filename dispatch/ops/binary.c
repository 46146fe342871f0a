/* BINARY: arithmetic and comparisons of two tensors. 8-bit sums and products have kernels of their own. */
#include "dispatch/ops/ops.h"
#include "dispatch/rows/elementwise.h"
#include "dispatch/rows/fuse.h"
#include "dispatch/rows/sweep.h"

static lw_status check_broadcast(const lw_view *input, const lw_view *output, const lw_report *report) {
    if (input->rank > output->rank)
        return LW_REFUSE(report, "%s.rank is %u, but output has rank %u", input->name, (unsigned)input->rank,
                         (unsigned)output->rank);
    for (unsigned axis = 0, other = output->rank - input->rank; axis < input->rank; axis++, other++) {
        if (input->sizes[axis] != 1 && input->sizes[axis] != output->sizes[other])
            return LW_REFUSE(report, "%s.sizes[%u] is %lld, but must be 1 or output.sizes[%u], %lld",
                             input->name, axis, (long long)input->sizes[axis], other,
                             (long long)output->sizes[other]);
        const unsigned tag = input->tags[axis], wanted = output->tags[other];
        if (tag && wanted && tag != wanted)
            return LW_REFUSE(report, "%s.axis_semantics[%u] is %c, but that of output is %c", input->name,
                             axis, LW_TAG_LETTERS[tag], LW_TAG_LETTERS[wanted]);
    }
    return LW_OK;
}

enum { OUTPUT, A, B };

typedef struct binary {
    lw_sweep sweep;
    union {
        lw_binary arithmetic;
        lw_elementwise other;
    };
    struct {
        lw_requant_params params;
        uint32_t function, reserved;
    } given;
} binary;

static void run_block(const lw_block *block, const void *plan, const lw_block_place *place) {
    (void)place;
    lw_run_binary(&((const binary *)plan)->arithmetic, block);
}

static void run_other(const lw_block *block, const void *plan, const lw_block_place *place) {
    (void)place;
    lw_run_elementwise(&((const binary *)plan)->other, block);
}

/* A build without the other kernels refuses their commands as it checks for 8 bits. */
static bool is_other(const binary *job) {
    const lw_view *views = job->sweep.views;
    return (LW_HAS_INTEGER_FUNCTIONS || LW_HAS_FLOAT_FUNCTIONS) &&
           (job->given.function > LW_BINARY_MULTIPLY ||
            (views[A].type->bytes | views[B].type->bytes | views[OUTPUT].type->bytes) > 1);
}

static lw_status take_formats(const lw_call *call, binary *job) {
    const lw_view *views = job->sweep.views;
    if (is_other(job))
        return lw_prepare_arithmetic(call, job->given.function, views, &job->given.params, &job->other);
    return lw_prepare_binary(call, job->given.function, &views[A], &views[B], &views[OUTPUT],
                             &job->given.params, "params.", &job->arithmetic);
}

static lw_status plan(const lw_call *call, void *memory) {
    static const char *const names[] = {"add", "multiply", "add_fixed", "multiply_fixed"};
    enum {
        LAST =
            LW_HAS_INTEGER_FUNCTIONS || LW_HAS_FLOAT_FUNCTIONS ? LW_BINARY_LESS_OR_EQUAL : LW_BINARY_MULTIPLY
    };
    const lw_report *report = &call->report;
    binary *job = memory;
    lw_view *views = job->sweep.views;
    lw_read_params(call, offsetof(lw_binary_command, params), &job->given, sizeof job->given);
    if (job->given.function > LAST)
        return LW_REFUSE(report, "function is %u, but this build has 0 to %d", (unsigned)job->given.function,
                         LAST);
    if (job->given.reserved)
        return LW_REFUSE(report, "reserved is not zero");
    LW_TRY(lw_open_tensor(call, LW_MEMBER(binary, a), LW_VIEW_INPUT, &views[A]));
    LW_TRY(lw_open_tensor(call, LW_MEMBER(binary, b), LW_VIEW_INPUT, &views[B]));
    LW_TRY(lw_open_tensor(call, LW_MEMBER(binary, output), LW_VIEW_OUTPUT, &views[OUTPUT]));
    LW_TRY(check_broadcast(&views[A], &views[OUTPUT], report));
    LW_TRY(check_broadcast(&views[B], &views[OUTPUT], report));
    LW_TRY(take_formats(call, job));
    if (!is_other(job))
        lw_name_kernel(call, names[job->arithmetic.stage.kind], job->arithmetic.kernel->tier);
    else if (job->other.integers)
        lw_name_kernel(call, "integers", job->other.integers->tier);
    else
        lw_name_kernel(call, "plain", job->other.plain->tier);
    job->sweep.kind = (lw_sweep_kind){is_other(job) ? run_other : run_block, 3,
                                      .picoseconds = job->given.params.requant ? 500 : 100, .repeats = true};
    return lw_plan_sweep(call, &job->sweep);
}

static lw_status bind(lw_call *call, void *memory) {
    binary *job = memory;
    LW_TRY(lw_bind_sweep(call, job));
    return lw_has_arrays(job->sweep.views, 3) ? take_formats(call, job) : LW_OK;
}

const lw_op lw_op_binary = {sizeof(binary), plan, bind, .run = lw_run_sweep};
