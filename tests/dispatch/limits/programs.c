/* Programs at their limits, and one step past them. */
#include "tests/support/expect.h"

#include <stdio.h>

static lw_error error;

static lw_status add_bytes(lw_builder *builder, unsigned number, int64_t bytes, lw_tensor *handle) {
    char name[16];
    snprintf(name, sizeof name, "%u", number);
    const lw_tensor_spec spec = {lw_vector(LW_INT8, NULL, bytes), name,
                                 .kind = number ? LW_TENSOR_SCRATCH : LW_TENSOR_INPUT};
    return lw_add_tensor(builder, &spec, handle, &error);
}

/* Whatever is built must open. */
static lw_status build(lw_builder *builder) {
    lw_program program;
    void *file = NULL;
    size_t bytes;
    const lw_status status = lw_build_program(NULL, builder, &file, &bytes, &error);
    cr_expect(status != LW_OK || lw_open_program(&program, file, bytes, &error) == LW_OK, "%s",
              error.message);
    lw_free_program(file);
    lw_free_builder(builder);
    return status;
}

Test(programs, have_memories_below_2_to_the_48) {
    lw_builder *builders[] = {lw_new_builder(), lw_new_builder()};
    for (int i = 0; i < 2; i++)
        cr_assert(add_bytes(builders[i], 0, ((int64_t)1 << 48) - 1 + i, NULL) == LW_OK);
    cr_expect(build(builders[0]) == LW_OK);
    EXPECT_FAILURE(build(builders[1]), error, LW_UNSUPPORTED, "below the limit of 2^48 bytes, but 'arena'");
}

Test(programs, have_65536_tensors_and_commands) {
    lw_builder *builder = lw_new_builder();
    lw_tensor first, other;
    lw_status status = add_bytes(builder, 0, 1, &first);
    for (unsigned i = 1; status == LW_OK && i < LW_MAX_TENSORS; i++)
        status = add_bytes(builder, i, 1, &other);
    EXPECT_FAILURE(add_bytes(builder, LW_MAX_TENSORS, 1, NULL), error, LW_UNSUPPORTED, "65536 tensors");
    const lw_convert_command command = lw_make_convert(&first, &other);
    for (unsigned i = 0; status == LW_OK && i < LW_MAX_COMMANDS; i++)
        status = lw_add_command(builder, &command, sizeof command, &error);
    EXPECT_FAILURE(lw_add_command(builder, &command, sizeof command, &error), error, LW_UNSUPPORTED,
                   "65536 commands");
    cr_expect(status == LW_OK);
    lw_free_builder(builder);
}
