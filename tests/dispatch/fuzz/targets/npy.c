/* .npy files. The first byte says whether the magic and the header's length are put right first. */
#include "tools/cli/io/npy.h"
#include "tests/dispatch/fuzz/shell.h"

#include <stdio.h>

/* An accepted file is one array that fills it to the end, and that can be read. */
static void read_array(void) {
    const input_file file = open_input("a.npy");
    const npy_array array = read_npy(&file);
    const lw_tensor tensor = npy_tensor(&array);
    REQUIRE(array.data + array.bytes == file.data + file.bytes && facts_of(&tensor).bytes == array.bytes);
    const lw_tensor dense =
        lw_dense(array.shape.dtype, fresh(array.bytes, 0), array.shape.rank, array.shape.sizes);
    const lw_convert_command command = lw_make_convert(&tensor, &dense);
    REQUIRE(lw_execute(NULL, &command, sizeof command, &error) == LW_OK);
    close_input(&file);
}

void fuzz_one(source *input) {
    const bool mend = take_below(input, 2);
    uint8_t *file = copy_of(input->next, input->left);
    const uint8_t *end = input->left > 12 ? memchr(file + 12, '\n', input->left - 12) : NULL;
    if (mend && end) {
        const size_t start = file[6] > 1 ? 12 : 10, length = (size_t)(end + 1 - file) - start;
        memcpy(file, (uint8_t[]){0x93, 'N', 'U', 'M', 'P', 'Y'}, 6);
        memcpy(file + 8, &length, start - 8);
    }
    run_on_file(read_array, (source){file, input->left}, NULL);
}

void make_seeds(void) {
    static const char *const types[] = {"|i1", "<u2", ">i4", "<f8", "=f2", ">f4", "<i8", "|b1", "<c8", "|V2"};
    static const char *const shapes[] = {"()", "(3,)", "(2L, 3L)", "(0, 281474976710656)",
                                         "(1, 2, 1, 1, 3, 1, 1, 2)"};
    static const int elements[] = {1, 3, 6, 0, 12};
    for (size_t i = 0; i < LENGTH(types) * LENGTH(shapes); i++) {
        const char *type = types[i / LENGTH(shapes)];
        char seed[512] = {1, [7] = (char)(1 + i % 3)};
        const int start = i % 3 ? 13 : 11;
        const int length =
            snprintf(seed + start, 200, "{'descr': '%s', \"fortran_order\": %s, 'shape': %s, }  \n", type,
                     i % 2 ? "True" : "False", shapes[i % LENGTH(shapes)]);
        const int bytes = start + length + elements[i % LENGTH(shapes)] * (type[2] - '0');
        add_seed(seed, (size_t)bytes);
    }
}
