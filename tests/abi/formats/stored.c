/* Files that a release wrote give the same results in every later one, on every tier. */
#include "sample.h"

#include "dispatch/cpu/cpu.h"
#include "tests/support/expect.h"
#include "tests/support/tiers.h"

#include <glob.h>
#include <math.h>
#include <stdio.h>
#include <string.h>

static guard_pool pool;

static glob_t find_samples(const char *pattern) {
    glob_t found;
    cr_assert_eq(glob(pattern, 0, NULL, &found), 0, "nothing matches %s", pattern);
    return found;
}

/* Each of the two may be off by its bound in docs/reference/operations.md. */
static bool within_bounds(const sample *command) {
    for (size_t i = 0; i < command->header.output_bytes; i += sizeof(float)) {
        const float found = lw_load_f32(command->outputs + i), wanted = lw_load_f32(command->expected + i);
        if (!(fabsf(found - wanted) <= 8e-6F * fabsf(wanted)))
            return false;
    }
    return true;
}

static void expect_results(const sample *command, lw_context context, const char *path) {
    const sample_header *header = &command->header;
    lw_error error;
    context = with_regions(context, command);
    memset(command->outputs, GUARD_FILL, header->output_bytes);
    const lw_status status = lw_execute(&context, command->block, header->block_bytes, &error);
    if (status != LW_OK)
        cr_assert_fail("%s on %s: %s", path, context.isa, error.message);
    if (header->is_approximate ? !within_bounds(command)
                               : memcmp(command->outputs, command->expected, header->output_bytes) != 0)
        cr_expect_fail("%s gives other results on %s", path, context.isa);
}

Test(stored, command_blocks_of_every_operation) {
    static bool sampled[1024];
    glob_t found = find_samples(sample_path("commands/*.bin"));
    for (size_t i = 0; i < found.gl_pathc; i++) {
        const sample command = read_sample(&pool, found.gl_pathv[i]);
        lw_header header;
        memcpy(&header, command.block, sizeof header);
        sampled[header.op_type] = true;
        FOR_EACH_TIER (context)
            expect_results(&command, context, found.gl_pathv[i]);
    }
    globfree(&found);
    for (size_t op_type = 0; op_type < LW_COUNT_OF(sampled); op_type++) {
        const lw_header header = {.abi_version = LW_ABI_VERSION, .op_type = (uint16_t)op_type};
        if (!sampled[op_type] && lw_query(NULL, &header, sizeof header, NULL, NULL) != LW_UNSUPPORTED)
            cr_expect_fail("operation %zu has no sample: add one to record.c", op_type);
    }
}

static sample layer_with(const char *weights_path) {
    size_t bytes;
    const uint8_t *packed = read_file(&pool, weights_path, &bytes);
    char name[64];
    snprintf(name, sizeof name, "%s", strrchr(weights_path, '/') + 1);
    sample layer = read_sample(&pool, sample_path("commands/%.*s.bin", (int)strcspn(name, "."), name));
    use_packed(&layer, packed, bytes);
    return layer;
}

static void run_stored_weights(bool packs_again) {
    glob_t found = find_samples(sample_path("weights/*.bin"));
    for (size_t i = 0; i < found.gl_pathc; i++) {
        FOR_EACH_TIER (context) {
            sample layer = layer_with(found.gl_pathv[i]);
            size_t bytes;
            const uint8_t *again = packs_again ? pack_sample(&pool, &layer, context, &bytes) : NULL;
            if (again)
                use_packed(&layer, again, bytes);
            expect_results(&layer, context, found.gl_pathv[i]);
            guard_release(&pool);
        }
    }
    globfree(&found);
}

Test(stored, packed_weights_of_every_tier) {
    run_stored_weights(false);
    for (int tier = 0; tier < LW_TIER_COUNT; tier++) {
        glob_t found = find_samples(sample_path("weights/*.%s.bin", lw_tier_name((lw_tier)tier)));
        globfree(&found);
    }
}

Test(stored, packed_weights_can_be_packed_again) {
    run_stored_weights(true);
}

/* Otherwise the tests above would pass without meeting an appendix. No kernel reads Winograd filters or
 * CLP1 any more. */
Test(stored, appendices_are_read_or_skipped) {
    static const char *const rows[][2] = {{"conv_winograd4", "WF41"},
                                          {"conv_winograd2", "WF21"},
                                          {"gemm_clipped", "CLP1"},
                                          {"gemm_corrected", "CLP2"}};
    for (size_t i = 0; i < LW_COUNT_OF(rows); i++) {
        const sample layer = layer_with(sample_path("weights/%s.avx2.bin", rows[i][0]));
        const uint8_t *packed = layer.regions[2].local;
        lw_packed_info stored;
        cr_assert_eq(lw_query_packed(packed, (size_t)layer.regions[2].bytes, &stored, NULL), LW_OK);
        cr_assert(stored.appendix_bytes, "%s has no appendix", rows[i][0]);
        cr_expect_arr_eq(packed + stored.bytes - stored.appendix_bytes, rows[i][1], 4);
        FOR_EACH_TIER (context) {
            const lw_context mapped = with_regions(context, &layer);
            const bool is_read = strcmp(rows[i][1], "CLP2") == 0 && strcmp(context.isa, "avx2") == 0;
            lw_info info;
            cr_assert_eq(lw_query(&mapped, layer.block, layer.header.block_bytes, &info, NULL), LW_OK);
            cr_expect_eq(strstr(info.kernel, "clipped") != NULL, is_read, "%s", info.kernel);
        }
    }
}

static int8_t *tensor_data(const lw_program *program, const char *name) {
    lw_tensor_info info;
    cr_assert_eq(lw_program_tensor(program, lw_find_tensor(program, name), &info, NULL), LW_OK);
    return (int8_t *)(uintptr_t)info.tensor.storage.addr;
}

/* The network of tests/dispatch/programs/sample.c. The scores are from a plain calculation in numpy. */
static void expect_scores(const lw_context *context, const void *file, size_t bytes, size_t batch) {
    enum { PIXELS = 6 * 6 * 2 };
    static const int8_t scores[] = {-33, 42, 36}, totals[][3] = {{-32, 40, 39}, {-65, 82, 75}};
    lw_program program;
    cr_assert_eq(lw_open_program(&program, file, bytes, NULL), LW_OK);
    for (uint32_t i = 0; i < program.memory_count; i++)
        cr_assert_eq(lw_attach_memory(&program, i, guard_alloc(&pool, 1024, GUARD_START), 1024, NULL), LW_OK);
    for (size_t run = 0; run < LW_COUNT_OF(totals); run++) {
        int8_t *image = tensor_data(&program, "image");
        for (size_t i = 0; i < batch * PIXELS; i++)
            image[i] = (int8_t)((int)(i % PIXELS * (i % PIXELS + 7) % 31) - 15);
        cr_assert_eq(lw_run_program(context, &program, NULL), LW_OK);
        cr_expect_arr_eq(tensor_data(&program, "scores") + 3 * (batch - 1), scores, sizeof scores);
        cr_expect_arr_eq(tensor_data(&program, "total"), totals[run], sizeof *totals);
    }
}

Test(stored, a_program_runs_and_can_be_bound_again) {
    size_t bytes, bound_bytes;
    const uint8_t *file = read_file(&pool, sample_path("format1.lwp"), &bytes);
    lw_program program;
    cr_assert_eq(lw_open_program(&program, file, bytes, NULL), LW_OK);
    cr_expect_eq(program.version, 1);
    FOR_EACH_TIER (context) {
        void *bound;
        expect_scores(&context, file, bytes, 1);
        cr_assert_eq(
            lw_bind_program(&context, &program, &(lw_symbol){"batch", 3}, 1, &bound, &bound_bytes, NULL),
            LW_OK);
        expect_scores(&context, bound, bound_bytes, 3);
        lw_free_program(bound);
    }
}
