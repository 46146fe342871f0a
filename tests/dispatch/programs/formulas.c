/* Formulas and conditions, and resetting a program. */
#include "abi/formats/program/format.h"
#include "tests/dispatch/programs/common.h"

#include <stdlib.h>

/* The sums of the second half of x, with as many zeros before it. */
static lw_builder *declare_second_half(const char *offset) {
    lw_builder *builder = lw_new_builder();
    int64_t width;
    must(lw_add_symbol(builder, "width", 2, &width, &said));
    must(lw_add_condition(builder, "$0 2 / 2 * $0 -1 * +", "the halves", &said));
    ADD(builder, DENSE(LW_INT8, NULL, width), "x", .kind = LW_TENSOR_INPUT);
    lw_tensor half = DENSE(LW_INT8, NULL, 1, 1, 1);
    half.storage.storage_offset_bytes = 1;
    half = ADD(builder, half, "half", .alias_of = "x");
    must(lw_add_formula(builder, LW_FORMULA_OFFSET, 0, offset, &said));
    must(lw_add_formula(builder, LW_FORMULA_SIZE, 1, "$0 2 /", &said));
    must(lw_add_formula(builder, LW_FORMULA_STRIDE, 0, "$0 -2 min 1 max", &said));
    const lw_tensor w =
        ADD(builder, DENSE(LW_INT8, ((int8_t[]){10}), 1, 1, 1), "w", .kind = LW_TENSOR_CONSTANT);
    const lw_tensor y = ADD(builder, DENSE(LW_INT32, NULL, 1, LW_ANY_SIZE, 1), "y", .kind = LW_TENSOR_OUTPUT);
    const lw_conv_command conv = lw_make_conv(&half, &w, NULL, &y);
    APPEND(builder, conv);
    must(lw_add_formula(builder, LW_FORMULA_PARAMETER, offsetof(lw_conv_command, pad_before),
                        "$0 -3 + 2 / 1 +", &said));
    return builder;
}

static lw_status bind_width(const lw_program *program, int64_t width) {
    void *file = NULL;
    size_t bytes;
    const lw_status status =
        lw_bind_program(NULL, program, &(lw_symbol){"width", width}, 1, &file, &bytes, &said);
    lw_free_program(file);
    return status;
}

Test(formulas, follow_the_symbols) {
    loaded first = finish(declare_second_half("$0 2 /")), wide = rebind(&first, "width", 6);
    loaded back = rebind(&wide, "width", 2), other = finish(declare_second_half("1"));
    memcpy(data_of(&wide, "x"), (int8_t[]){1, 2, 3, 4, 5, 6}, 6);
    must(lw_run_program(NULL, &wide.program, &said));
    cr_assert_eq(info_of(&wide, "y").tensor.logical.sizes[1], 5);
    cr_expect_arr_eq(data_of(&wide, "y"), ((int32_t[]){0, 0, 40, 50, 60}), 20);
    EXPECT_FAILURE(bind_width(&wide.program, 5), said, LW_INVALID, "do not suit the halves");
    EXPECT_FAILURE(bind_width(&wide.program, 0), said, LW_INVALID, "make a size or a parameter -1");
    int equal = 0;
    must(lw_programs_equal(&first.program, &back.program, &equal, &said));
    cr_expect(equal);
    must(lw_programs_equal(&first.program, &other.program, &equal, &said));
    cr_expect(!equal, "they differ once they are bound");
    for (loaded **each = (loaded *[]){&first, &wide, &back, &other, NULL}; *each; each++)
        unload(*each);
}

Test(formulas, refusals) {
    static const char *const malformed[] = {" ",
                                            "+",
                                            "1 +",
                                            "1 2",
                                            "$1",
                                            "$-1",
                                            "$",
                                            "1x",
                                            "1 0 /",
                                            "1 2 %",
                                            "4294967296 4294967296 *",
                                            "99999999999999999999"};
    lw_builder *builder = lw_new_builder();
    EXPECT_FAILURE(lw_add_formula(builder, LW_FORMULA_SIZE, 0, "1", &said), said, LW_INVALID, "must follow");
    lw_free_builder(builder);
    builder = declare_second_half("1");
    for (size_t i = 0; i < COUNT_OF(malformed); i++)
        EXPECT_FAILURE(lw_add_condition(builder, malformed[i], "it", &said), said, LW_INVALID, "malformed");
    EXPECT_FAILURE(lw_add_formula(builder, LW_FORMULA_SIZE, 0, "2", &said), said, LW_INVALID,
                   "not what its formula gives");
    const uint32_t nowhere[][2] = {{LW_FORMULA_SIZE, 3},
                                   {LW_FORMULA_OFFSET, 1},
                                   {LW_FORMULA_PARAMETER, 4},
                                   {LW_FORMULA_PARAMETER, 1 << 20},
                                   {4, 0}};
    for (size_t i = 0; i < COUNT_OF(nowhere); i++)
        EXPECT_FAILURE(lw_add_formula(builder, nowhere[i][0], nowhere[i][1], "0", &said), said, LW_INVALID,
                       "no number");
    lw_free_builder(builder);
}

/* Every word of the formulas' records and of their place in the header, with the checksum mended. */
Test(formulas, damaged_ones_are_refused_or_harmless) {
    loaded sound = finish(declare_second_half("$0 2 /"));
    lw_program_header header;
    memcpy(&header, sound.file, sizeof header);
    uint8_t *file = malloc(sound.bytes);
    unsigned refused = 0;
    for (uint32_t word = 0; word < 2 + 4 * header.formula_count; word++) {
        for (const uint32_t *value = (uint32_t[]){0, 3, 255, 2000, 1U << 30, 1}; *value != 1; value++) {
            const size_t place = word < 2 ? offsetof(lw_program_header, formulas) : header.formulas - 8;
            memcpy(file, sound.file, sound.bytes);
            memcpy(file + place + (size_t)4 * word, value, 4);
            memcpy(file + offsetof(lw_program_header, checksum),
                   &(uint32_t){lw_program_checksum(file, sound.bytes)}, 4);
            loaded damaged = load(file, sound.bytes, 0);
            lw_hash_program(&damaged.program, &(uint64_t){0}, &said);
            refused += bind_width(&damaged.program, 4) != LW_OK;
            unload(&damaged);
        }
    }
    cr_expect_geq(refused, 80);
    free(file);
    unload(&sound);
}

Test(reset, restores_only_the_persistent_tensors) {
    lw_builder *builder = lw_new_builder();
    const lw_tensor x = ADD(builder, DENSE(LW_INT8, NULL, 2), "x", .kind = LW_TENSOR_INPUT);
    const lw_tensor given =
        ADD(builder, DENSE(LW_INT8, ((int8_t[]){3, 4}), 2), "given", .kind = LW_TENSOR_PERSISTENT);
    const lw_tensor zero =
        ADD(builder, DENSE(LW_INT8, NULL, 2), "zero", .kind = LW_TENSOR_PERSISTENT, .memory = "fast");
    append_copy(builder, &x, &given);
    append_copy(builder, &x, &zero);
    loaded made = finish(builder);
    memcpy(data_of(&made, "x"), (int8_t[]){8, 9}, 2);
    must(lw_run_program(NULL, &made.program, &said));
    cr_expect_arr_eq(data_of(&made, "zero"), ((int8_t[]){8, 9}), 2);
    must(lw_reset_program(&made.program, &said));
    cr_expect_arr_eq(data_of(&made, "given"), ((int8_t[]){3, 4}), 2);
    cr_expect_arr_eq(data_of(&made, "zero"), ((int8_t[]){0, 0}), 2);
    cr_expect_arr_eq(data_of(&made, "x"), ((int8_t[]){8, 9}), 2);
    EXPECT_FAILURE(lw_reset_program(NULL, &said), said, LW_INVALID, "not open");
    unload(&made);
}
