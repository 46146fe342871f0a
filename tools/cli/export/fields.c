#include "tools/cli/export/fields.h"

// NOLINTBEGIN(bugprone-macro-parentheses): the arguments are parts of names
#define FIELD(type, name) {#name, offsetof(type, name)}
#define DENSE(type, in)                                                                                      \
    FIELD(type, in rows), FIELD(type, in columns), FIELD(type, in k), FIELD(type, in input_stride),          \
        FIELD(type, in output_stride), FIELD(type, in scale_step), FIELD(type, in zero_point),               \
        FIELD(type, in low), FIELD(type, in high), FIELD(type, in input_zero), FIELD(type, in raises),       \
        FIELD(type, in widened_bytes)
#define WINDOW(name) FIELD(lw_window_args, name)
#define WINDOW_AXIS(axis)                                                                                    \
    WINDOW(axis.in), WINDOW(axis.out), WINDOW(axis.kernel), WINDOW(axis.stride), WINDOW(axis.dilation),      \
        WINDOW(axis.pad), WINDOW(axis.step)
#define BINARY(name) FIELD(lw_binary_args, name)
#define BINARY_INPUT(input) BINARY(input.stride), BINARY(input.step), BINARY(input.flip), BINARY(input.zero)
#define MAP(name) FIELD(lw_map_args, name)
#define COPY(name) FIELD(lw_copy_args, name)
#define COPY_AXIS(axis) COPY(axis.count), COPY(axis.input_stride), COPY(axis.output_stride)
// NOLINTEND(bugprone-macro-parentheses)

static const args_field dense[] = {DENSE(lw_dense_args, ), {0}};
static const args_field window[] = {DENSE(lw_window_args, dense.),
                                    WINDOW_AXIS(y),
                                    WINDOW_AXIS(x),
                                    WINDOW(batches),
                                    WINDOW(batch_step),
                                    WINDOW(groups),
                                    WINDOW(group_channels),
                                    {0}};
static const args_field binary[] = {BINARY(rows),          BINARY(columns),
                                    BINARY(output_stride), BINARY_INPUT(a),
                                    BINARY_INPUT(b),       BINARY(b_shift),
                                    BINARY(b_multiplier),  BINARY(b_exponent),
                                    BINARY(multiplier),    BINARY(exponent),
                                    BINARY(zero_point),    BINARY(low),
                                    BINARY(high),          {0}};
static const args_field map[] = {MAP(rows),   MAP(columns),    MAP(input_stride), MAP(output_stride),
                                 MAP(radius), MAP(input_flip), MAP(output_flip),  {0}};
static const args_field copy[] = {COPY(bytes),
                                  COPY_AXIS(lines),
                                  COPY_AXIS(planes),
                                  COPY_AXIS(blocks[0]),
                                  COPY_AXIS(blocks[1]),
                                  COPY_AXIS(blocks[2]),
                                  {0}};

/* The entry that ends a list stands for any padding. */
#define IS_WHOLE(type, fields) (sizeof(type) - sizeof(lw_places) <= 4 * LW_COUNT_OF(fields))
_Static_assert(IS_WHOLE(lw_dense_args, dense) && IS_WHOLE(lw_window_args, window) &&
                   IS_WHOLE(lw_binary_args, binary) && IS_WHOLE(lw_map_args, map) &&
                   IS_WHOLE(lw_copy_args, copy),
               "every field is listed");

const args_type *fields_of(lw_routine_kind kind) {
    static const args_type types[] = {{"lw_dense_args", "", dense},
                                      {"lw_window_args", ".dense", window},
                                      {"lw_binary_args", "", binary},
                                      {"lw_map_args", "", map},
                                      {"lw_copy_args", "", copy}};
    return &types[lw_args_of(kind)];
}
