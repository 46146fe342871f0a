#include "tests/abi/descriptors/common.h"

lw_error error;
lw_tensor out;

void must_succeed(lw_status status, const char *file, int line) {
    must_hold(status == LW_OK, error.message, file, line);
}

void must_hold(bool condition, const char *text, const char *file, int line) {
    if (!condition)
        cr_assert_fail("%s:%d: %s", file, line, text);
}

bool all_bytes_are(const void *data, size_t bytes, uint8_t value) {
    for (size_t i = 0; i < bytes; i++)
        if (((const uint8_t *)data)[i] != value)
            return false;
    return true;
}

lw_tensor tagged(lw_tensor tensor, const char *letters) {
    lw_set_axes(&tensor, letters);
    return tensor;
}

lw_tensor laid_out(lw_tensor like, const char *layout, const int64_t *tile_sizes) {
    OK(lw_lay_out(&like, layout, tile_sizes, &like, &error));
    return like;
}

lw_tensor placed(lw_tensor tensor, const void *data) {
    tensor.storage.addr = (uintptr_t)data;
    return tensor;
}

void convert(const lw_tensor *input, const lw_tensor *output) {
    const lw_convert_command command = lw_make_convert(input, output);
    OK(lw_execute(NULL, &command, sizeof command, &error));
}

bool prints_as(const lw_tensor *tensor, const char *text) {
    char found[1024];
    OK(lw_format_tensor(tensor, found, sizeof found, &error));
    if (strcmp(found, text) != 0)
        cr_log_error("printed: %s", found);
    return strcmp(found, text) == 0;
}
