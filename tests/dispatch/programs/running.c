#include "common.h"

/* From a plain calculation in numpy, outside the library. */
static const int8_t wanted_scores[SAMPLE_CLASSES] = {-33, 42, 36};

/* Without a schedule, the commands run where they lie. */
static void expect_results(const lw_context *context, const loaded *program, const lw_schedule *schedule) {
    static const int first_total[] = {1, -2, 3};
    const int64_t batch = info_of(program, "scores").tensor.logical.sizes[0];
    for (int run = 1; run <= 2; run++) {
        fill_sample(program);
        must(schedule ? run_scheduled(context, &program->program, schedule)
                      : lw_run_program(context, &program->program, &said));
        const int8_t *scores = data_of(program, "scores"), *total = data_of(program, "total");
        for (int64_t i = 0; i < batch * SAMPLE_CLASSES; i++)
            if (scores[i] != wanted_scores[i % SAMPLE_CLASSES] ||
                (i < SAMPLE_CLASSES && total[i] != first_total[i] + run * wanted_scores[i]))
                cr_assert_fail("run %d: score %d is %d", run, (int)i, scores[i]);
    }
}

static void expect_sample_results(const lw_context *context, const loaded *program) {
    expect_results(context, program, NULL);
}

Test(running, as_a_schedule) {
    for (int packed = 0; packed < 2; packed++) {
        loaded made = finish(declare_sample((sample_options){.batch = 1, .packed = packed}));
        lw_schedule *schedule;
        must(lw_schedule_program(NULL, &made.program, &schedule, &said));
        expect_results(NULL, &made, schedule);
        lw_free_schedule(schedule);
        unload(&made);
    }
}

Test(running, in_place_at_any_address_with_exact_scratch) {
    for (int packed = 0; packed < 2; packed++) {
        loaded built = finish(declare_sample((sample_options){.batch = 1, .packed = packed}));
        for (size_t misalignment = 0; misalignment < 4; misalignment++) {
            loaded moved = load(built.file, built.bytes, misalignment);
            lw_context context = LW_CONTEXT_INIT;
            lw_info info;
            must(lw_query_program(&context, &moved.program, &info, &said));
            context.scratch_bytes = (size_t)info.scratch_bytes;
            context.scratch = guard_alloc(&moved.pool, context.scratch_bytes, GUARD_END);
            expect_sample_results(&context, &moved);
            context.scratch_bytes--;
            EXPECT_FAILURE(lw_run_program(&context, &moved.program, &said), said, LW_NO_MEMORY,
                           "program: command ");
            unload(&moved);
        }
        unload(&built);
    }
}

Test(running, attaching_again_resets_the_state) {
    loaded made = finish(declare_sample((sample_options){.batch = 1}));
    expect_sample_results(NULL, &made);
    const uint32_t memory = info_of(&made, "total").memory;
    must(lw_attach_memory(&made.program, memory, made.program.regions[1 + memory].local, 8, &said));
    expect_sample_results(NULL, &made);
    unload(&made);
}

Test(running, a_float_layer_on_weights_that_the_builder_packs) {
    static const float values[] = {1, 2, 3, 4, 5, 6}, row[] = {0.5F, -2}, wanted[] = {-7.5F, -9, -10.5F};
    lw_builder *builder = lw_new_builder();
    const lw_tensor x = ADD(builder, DENSE(LW_FP32, NULL, 1, 2), "x", .kind = LW_TENSOR_INPUT);
    ADD(builder, DENSE(LW_FP32, values, 2, 3), "plain", .kind = LW_TENSOR_CONSTANT);
    const lw_tensor w = ADD(builder, DENSE(LW_FP32, NULL, 2, 3), "packed", .kind = LW_TENSOR_CONSTANT,
                            .packed_from = "plain");
    const lw_tensor y =
        ADD(builder, DENSE(LW_FP32, NULL, LW_ANY_SIZE, LW_ANY_SIZE), "y", .kind = LW_TENSOR_OUTPUT);
    const lw_gemm_command gemm = lw_make_gemm(&x, &w, NULL, &y);
    APPEND(builder, gemm);
    loaded made = finish(builder);
    memcpy(data_of(&made, "x"), row, sizeof row);
    must(lw_run_program(NULL, &made.program, &said));
    cr_expect_arr_eq(data_of(&made, "y"), wanted, sizeof wanted);
    unload(&made);
}

Test(running, tensors_tell_what_they_are) {
    loaded made = finish(declare_sample((sample_options){.batch = 1, .packed = true}));
    const lw_program *program = &made.program;
    const lw_tensor_info image = info_of(&made, "image"), packed = info_of(&made, "packed"),
                         total = info_of(&made, "total");
    cr_expect(strcmp(image.label, "camera/left") == 0 && image.producer == LW_NO_INDEX &&
              image.offset % 32 == 0);
    cr_expect(image.symbols[0] == 0 && image.symbols[1] == LW_NO_INDEX);
    cr_expect(info_of(&made, "pooled").producer == 1 && total.producer == 3 && total.offset == 5);
    cr_expect(data_of(&made, "flat") == data_of(&made, "pooled"));
    cr_expect(info_of(&made, "flat").alias_of == lw_find_tensor(program, "pooled"));
    cr_expect(lw_nth_tensor(program, LW_TENSOR_OUTPUT, 0) == lw_find_tensor(program, "scores"));
    cr_expect(lw_nth_tensor(program, LW_TENSOR_OUTPUT, 1) == LW_NO_INDEX &&
              lw_find_tensor(program, "imag") == LW_NO_INDEX);
    cr_expect((uintptr_t)data_of(&made, "matrix") - (uintptr_t)made.file < made.bytes);

    lw_memory_info memory;
    must(lw_program_memory(program, packed.memory, &memory, &said));
    cr_expect(strcmp(memory.name, "DTCM") == 0 && memory.bytes == packed.tensor.storage.nbytes);
    cr_expect(packed.tensor.physical_kind == LW_OPAQUE &&
              packed.packed_from == lw_find_tensor(program, "filters"));
    cr_expect(data_of(&made, "filters") == NULL);
    must(lw_program_memory(program, 0, &memory, &said));
    cr_expect(memory.bytes == SAMPLE_PIXELS + 4 * 4 * 4 && memory.alignment == 32);
    lw_command_info command;
    must(lw_program_command(program, 2, &command, &said));
    cr_expect(strcmp(command.operation, "gemm") == 0);
    unload(&made);
}

Test(running, binding_is_building_with_that_value) {
    loaded one = finish(declare_sample((sample_options){.batch = 1, .packed = true}));
    for (int64_t batch = 2; batch < 20; batch += 7) {
        loaded bound = rebind(&one, "batch", batch), back = rebind(&bound, "batch", 1);
        loaded built = finish(declare_sample((sample_options){.batch = batch, .packed = true}));
        cr_expect(bound.bytes == built.bytes && memcmp(bound.file, built.file, built.bytes) == 0);
        cr_expect(back.bytes == one.bytes && memcmp(back.file, one.file, one.bytes) == 0);
        cr_expect_eq(info_of(&bound, "flat").tensor.logical.sizes[0], batch);
        expect_sample_results(NULL, &bound);
        unload(&bound);
        unload(&back);
        unload(&built);
    }
    void *file;
    size_t bytes;
    EXPECT_FAILURE(lw_bind_program(NULL, &one.program, &(lw_symbol){"width", 2}, 1, &file, &bytes, &said),
                   said, LW_INVALID, "no symbol 'width'");
    EXPECT_FAILURE(lw_bind_program(NULL, &one.program, &(lw_symbol){"batch", -1}, 1, &file, &bytes, &said),
                   said, LW_INVALID, "symbol 'batch'");
    EXPECT_FAILURE(lw_bind_program(NULL, &one.program, &(lw_symbol){"batch", 0}, 1, &file, &bytes, &said),
                   said, LW_INVALID, "tensor 'first'");
    unload(&one);
}

static bool same_structure(sample_options options) {
    loaded a = finish(declare_sample((sample_options){.batch = 2})), b = finish(declare_sample(options));
    uint64_t hashes[2];
    int equal;
    must(lw_programs_equal(&a.program, &b.program, &equal, &said));
    must(lw_hash_program(&a.program, &hashes[0], &said));
    must(lw_hash_program(&b.program, &hashes[1], &said));
    cr_expect_eq(equal, hashes[0] == hashes[1]);
    unload(&a);
    unload(&b);
    return equal;
}

Test(structure, ignores_names_and_addresses_and_nothing_else) {
    cr_expect(same_structure((sample_options){.batch = 2, .disguised = true}));
    cr_expect(!same_structure((sample_options){.batch = 3}));
    for (unsigned change = 1; change <= SAMPLE_CHANGES; change++)
        cr_expect(!same_structure((sample_options){.batch = 2, .change = change}), "change %u", change);
}

Test(running, refuses_wrong_memories_and_indices) {
    static _Alignas(64) uint8_t memory[512];
    loaded made = finish(declare_sample((sample_options){.batch = 1}));
    lw_program program = {0};
    lw_tensor_info info;
    EXPECT_FAILURE(lw_run_program(NULL, &program, &said), said, LW_INVALID, "not open");
    must(lw_open_program(&program, made.file, made.bytes, &said));
    EXPECT_FAILURE(lw_run_program(NULL, &program, &said), said, LW_INVALID, "memory 'arena'");
    EXPECT_FAILURE(lw_attach_memory(&program, 0, memory, 135, &said), said, LW_NO_MEMORY, "136 are needed");
    EXPECT_FAILURE(lw_attach_memory(&program, 0, memory + 1, 200, &said), said, LW_INVALID, "multiple of 32");
    must(lw_attach_memory(&program, 0, memory, sizeof memory, &said));
    EXPECT_FAILURE(lw_attach_memory(&program, 1, memory + 135, 200, &said), said, LW_INVALID,
                   "overlaps memory 'DTCM'");
    EXPECT_FAILURE(lw_attach_memory(&program, 3, memory, 200, &said), said, LW_INVALID, "3 memories");
    EXPECT_FAILURE(lw_program_tensor(&program, LW_NO_INDEX, &info, &said), said, LW_INVALID, "tensors");
    EXPECT_FAILURE(lw_run_commands(NULL, &made.program, 3, 2, &said), said, LW_INVALID, "4 commands");
    unload(&made);
}
