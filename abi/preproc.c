/* Helpers that fill a PREPROC command. */
#include <lanewise/describe.h>
#include <lanewise/preproc.h>

#include "abi/checked.h"

#include <string.h>

lw_preproc_command lw_make_preproc(const lw_tensor *input, const lw_tensor *output) {
    const lw_convert_command start = lw_make_convert(input, output);
    lw_preproc_command command = {.header = start.header, .input = start.input, .output = start.output};
    command.header.op_type = LW_OP_PREPROC;
    return command;
}

void lw_set_frame(lw_preproc_command *command, uint32_t color, int64_t width, int64_t height,
                  const void *const *planes, const int64_t *row_bytes) {
    const unsigned count = color == LW_COLOR_I420 ? 3 : color == LW_COLOR_NV12 ? 2 : 1;
    command->color_in = color;
    memset(command->chroma, 0, sizeof command->chroma);
    for (unsigned i = 0; i < count; i++) {
        const int64_t channels = color <= LW_COLOR_BGR ? 3 : i && color == LW_COLOR_NV12 ? 2 : 1;
        const int64_t sizes[] = {lw_ceil_div(height, i ? 2 : 1), lw_ceil_div(width, i ? 2 : 1), channels};
        const int64_t strides[] = {row_bytes ? row_bytes[i] : lw_product(lw_max(sizes[1], 0), channels),
                                   channels, 1};
        lw_tensor *plane = i ? &command->chroma[i - 1] : &command->input;
        *plane = lw_strided(LW_UINT8, planes ? planes[i] : NULL, 3, sizes, strides);
        lw_set_axes(plane, "HWC");
    }
}
