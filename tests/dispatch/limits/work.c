/* lw_info.work, and the context's limit on it. */
#include "tests/dispatch/limits/samples.h"
#include "tests/support/expect.h"
#include "tests/support/tiers.h"

#include <stdlib.h>

static sample job;

static uint64_t work_of(const void *command, size_t bytes) {
    lw_info info;
    lw_error error;
    if (lw_query(NULL, command, bytes, &info, &error) != LW_OK)
        cr_assert_fail("%s", error.message);
    return info.work;
}

Test(work, is_reported_and_capped_by_every_operation) {
    for (size_t i = 0; make_sample(i, 3, &job); i++) {
        guard_pool pool = {0};
        fill_sample(&job, &pool, 0);
        const lw_tensor *output = tensor_of(&job, 0);
        const uint64_t work = output->storage.nbytes / lw_dtype_bytes(output->dtype) * (uint64_t)job.terms;
        FOR_EACH_TIER (context) {
            lw_info info;
            lw_error error;
            context.work_limit = work;
            cr_assert(lw_query(&context, &job.header, job.bytes, &info, NULL) == LW_OK && info.work == work &&
                          lw_execute(&context, &job.header, job.bytes, NULL) == LW_OK,
                      "%s", job.name);
            context.work_limit--;
            fill_values(data_of(output), (size_t)output->storage.nbytes, LW_INT8, 1);
            EXPECT_NO_COMPLAINT(refusal_complaint(&context, &job.header, job.bytes, data_of(output),
                                                  (size_t)output->storage.nbytes, LW_UNSUPPORTED,
                                                  "work_limit"));
            EXPECT_FAILURE(lw_query(&context, &job.header, job.bytes, &info, &error), error, LW_UNSUPPORTED,
                           "work_limit");
        }
        guard_release(&pool);
    }
}

Test(work, counts_padding_lists_and_what_a_pool_passes_over) {
    const lw_tensor one = lw_vector(LW_INT16, NULL, 1);
    lw_convert_command padded = lw_make_convert(&one, &one);
    padded.output.physical.strided = (lw_strided_view){.rank = 1, .sizes = {500}, .strides_bytes = {2}};
    padded.output.storage.nbytes = 1000;
    cr_expect(work_of(&padded, sizeof padded) == 1001);

    make_sample(1, 3, &job);
    job.header.num_inputs = job.header.num_outputs = job.list.inputs.count = job.list.outputs.count = 2;
    job.list.inputs.tensors[1] = job.list.inputs.tensors[0];
    job.list.outputs.tensors[1] = job.list.outputs.tensors[0];
    cr_expect(work_of(&job.header, job.bytes) == 1200);

    const lw_tensor line = lw_dense(LW_INT8, NULL, 3, (int64_t[]){1, 1000, 1});
    const lw_tensor ten = lw_dense(LW_INT8, NULL, 3, (int64_t[]){1, 10, 1});
    lw_pool_command dilated = lw_make_pool(LW_POOL_MAX, &line, &ten), strided = dilated;
    dilated.window[0] = strided.window[0] = 2;
    dilated.dilation[0] = 990;
    strided.stride[0] = 100;
    cr_expect(work_of(&dilated, sizeof dilated) == 9910 && work_of(&strided, sizeof strided) == 1000);
}

/* Nothing is copied, so a query must not refuse what would run. */
Test(work, without_an_output_breaks_no_policy) {
    static const int8_t values[12];
    const lw_tensor a = lw_strided(LW_INT8, values, 2, (int64_t[]){3, 4}, (int64_t[]){1, 3});
    const lw_tensor b = lw_matrix(LW_INT8, NULL, 4, 0), y = lw_matrix(LW_INT32, NULL, 3, 0);
    const lw_gemm_command command = lw_make_gemm(&a, &b, NULL, &y);
    const lw_context strict = {.struct_size = sizeof strict, .policy = LW_POLICY_STRICT};
    lw_info info;
    ASSERT_RUNS(&strict, command);
    cr_expect(lw_query(&strict, &command, sizeof command, &info, NULL) == LW_OK && !info.flags && !info.work);
}

Test(work, of_packing_is_the_number_of_weights) {
    static int8_t weights[20 * 30], packed[8192];
    const lw_tensor b = lw_matrix(LW_INT8, weights, 20, 30);
    for (int64_t rows = 0; rows < 10; rows += 9) {
        const lw_tensor a = lw_matrix(LW_INT8, NULL, rows, 20), y = lw_matrix(LW_INT32, NULL, rows, 30);
        const lw_gemm_command command = lw_make_gemm(&a, &b, NULL, &y);
        lw_context context = {.struct_size = sizeof context, .work_limit = 600};
        lw_error error;
        cr_expect(work_of(&command, sizeof command) == (rows ? 5400 : 600));
        cr_expect(lw_pack_weights(&context, &command, sizeof command, packed, sizeof packed, NULL) == LW_OK);
        context.work_limit--;
        EXPECT_FAILURE(lw_pack_weights(&context, &command, sizeof command, packed, sizeof packed, &error),
                       error, LW_UNSUPPORTED, "the work is 600, but context.work_limit is 599");
    }
}

Test(work, is_capped_for_each_command_of_a_program) {
    lw_builder *builder = lw_new_builder();
    lw_tensor x, y;
    lw_add_tensor(builder, &(lw_tensor_spec){lw_vector(LW_INT8, NULL, 50), "x", .kind = LW_TENSOR_INPUT}, &x,
                  NULL);
    lw_add_tensor(builder, &(lw_tensor_spec){lw_vector(LW_FP32, NULL, 50), "y", .kind = LW_TENSOR_OUTPUT}, &y,
                  NULL);
    const lw_convert_command command = lw_make_convert(&x, &y);
    for (int i = 0; i < 3; i++)
        lw_add_command(builder, &command, sizeof command, NULL);
    const lw_context enough = {.struct_size = sizeof enough, .work_limit = 50};
    const lw_context tight = {.struct_size = sizeof tight, .work_limit = 49};
    _Alignas(64) uint8_t arena[512];
    lw_program program;
    lw_error error;
    lw_info info;
    void *file;
    size_t bytes;
    EXPECT_FAILURE(lw_build_program(&tight, builder, &file, &bytes, &error), error, LW_UNSUPPORTED,
                   "work_limit");
    cr_assert(!lw_build_program(&enough, builder, &file, &bytes, NULL) &&
              !lw_open_program(&program, file, bytes, NULL) &&
              !lw_attach_memory(&program, 0, arena, sizeof arena, NULL));
    cr_expect(!lw_query_program(&enough, &program, &info, NULL) && info.work == 150 &&
              !lw_run_program(&enough, &program, NULL));
    EXPECT_FAILURE(lw_query_program(&tight, &program, &info, &error), error, LW_UNSUPPORTED, "command 0");
    EXPECT_FAILURE(lw_run_program(&tight, &program, &error), error, LW_UNSUPPORTED, "work_limit is 49");
    lw_free_program(file);
    lw_free_builder(builder);
}
