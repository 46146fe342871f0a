#include "tools/cli/export/fields.h"

// NOLINTBEGIN(bugprone-macro-parentheses): the arguments are parts of names
#define FIELD(type, name) {#name, offsetof(type, name)}
#define DENSE(type, in)                                                                                      \
    FIELD(type, in rows), FIELD(type, in columns), FIELD(type, in k), FIELD(type, in input_stride),          \
        FIELD(type, in output_stride), FIELD(type, in scale_step), FIELD(type, in zero_point),               \
        FIELD(type, in low), FIELD(type, in high), FIELD(type, in input_zero), FIELD(type, in raises),       \
        FIELD(type, in widened_bytes), FIELD(type, in input_shift), FIELD(type, in output_shift),            \
        FIELD(type, in rounds_once), FIELD(type, in large_biases)
#define WINDOW(name) FIELD(lw_window_args, name)
#define WINDOW_AXIS(axis)                                                                                    \
    WINDOW(axis.in), WINDOW(axis.out), WINDOW(axis.kernel), WINDOW(axis.stride), WINDOW(axis.dilation),      \
        WINDOW(axis.pad), WINDOW(axis.step)
#define BINARY(name) FIELD(lw_binary_args, name)
#define BINARY_INPUT(input) BINARY(input.stride), BINARY(input.step), BINARY(input.flip), BINARY(input.zero)
#define MAP(name) FIELD(lw_map_args, name)
#define COPY(name) FIELD(lw_copy_args, name)
#define COPY_AXIS(axis) COPY(axis.count), COPY(axis.input_stride), COPY(axis.output_stride)
#define INTEGER(name) FIELD(lw_integer_args, name)
#define INTEGER_AXIS(axis)                                                                                   \
    INTEGER(axis.count), INTEGER(axis.a_stride), INTEGER(axis.b_stride), INTEGER(axis.output_stride)
#define FORMAT(which) INTEGER(stage.which.dtype), INTEGER(stage.which.zero_point)
#define LSTM(name) FIELD(lw_lstm_args, name)
#define PAIR(OF, name) OF(name[0]), OF(name[1])
// NOLINTEND(bugprone-macro-parentheses)

static const args_field dense[] = {DENSE(lw_dense_args, ), {0}};
static const args_field window[] = {DENSE(lw_window_args, dense.),
                                    WINDOW_AXIS(y),
                                    WINDOW_AXIS(x),
                                    WINDOW(batches),
                                    WINDOW(batch_step),
                                    WINDOW(groups),
                                    WINDOW(group_channels),
                                    WINDOW(phase_offsets),
                                    WINDOW(spread_bytes),
                                    {0}};
static const args_field binary[] = {
    BINARY(rows),       BINARY(columns),  BINARY(output_stride), BINARY_INPUT(a),
    BINARY_INPUT(b),    BINARY(b_shift),  BINARY(b_multiplier),  BINARY(b_exponent),
    BINARY(multiplier), BINARY(exponent), BINARY(zero_point),    BINARY(low),
    BINARY(high),       BINARY(a_sign),   BINARY(b_sign),        {0}};
static const args_field map[] = {MAP(rows),
                                 MAP(columns),
                                 MAP(input_stride),
                                 MAP(output_stride),
                                 MAP(radius),
                                 MAP(input_flip),
                                 MAP(output_flip),
                                 MAP(dtype),
                                 MAP(zero_point),
                                 PAIR(MAP, multiplier),
                                 MAP(scale_bits),
                                 MAP(rounds_away),
                                 {0}};
static const args_field copy[] = {COPY(bytes),
                                  COPY_AXIS(lines),
                                  COPY_AXIS(planes),
                                  COPY_AXIS(blocks[0]),
                                  COPY_AXIS(blocks[1]),
                                  COPY_AXIS(blocks[2]),
                                  {0}};
/* The stage's ratio is always 0. */
static const args_field integer[] = {INTEGER_AXIS(columns),
                                     INTEGER_AXIS(rows),
                                     INTEGER_AXIS(planes),
                                     INTEGER(stage.kind),
                                     FORMAT(in[0]),
                                     FORMAT(in[1]),
                                     FORMAT(out),
                                     INTEGER(stage.bounds.low),
                                     INTEGER(stage.bounds.high),
                                     PAIR(INTEGER, stage.multipliers[0]),
                                     PAIR(INTEGER, stage.multipliers[1]),
                                     PAIR(INTEGER, stage.multipliers[2]),
                                     INTEGER(stage.headroom),
                                     INTEGER(stage.divisor),
                                     INTEGER(stage.outcomes),
                                     INTEGER(stage.ratio),
                                     {0}};
static const args_field svdf[] = {
    DENSE(lw_svdf_args, dense.), FIELD(lw_svdf_args, memory), FIELD(lw_svdf_args, filters), {0}};
static const args_field lstm[] = {DENSE(lw_lstm_args, dense.),
                                  LSTM(batches),
                                  LSTM(input_batch_step),
                                  LSTM(output_batch_step),
                                  LSTM(steps),
                                  LSTM(gate_offsets),
                                  LSTM(hidden_zero),
                                  PAIR(LSTM, to_cell),
                                  PAIR(LSTM, to_hidden),
                                  PAIR(LSTM, cell_bounds),
                                  PAIR(LSTM, cell_multiplier),
                                  {0}};

static const args_field no_pointers[] = {{0}}, svdf_pointers[] = {FIELD(lw_svdf_args, state), {0}},
                        lstm_pointers[] = {LSTM(recurrent_weights), LSTM(hidden), LSTM(cell), {0}};

/* The entry that ends the numbers stands for any padding. */
#define TYPE(args, prefix, pointers)                                                                         \
    static const args_type args##_type = {"lw_" #args "_args", prefix, args, pointers};                      \
    _Static_assert(sizeof(lw_##args##_args) - sizeof(lw_places) <=                                           \
                       4 * LW_COUNT_OF(args) + sizeof(void *) * (LW_COUNT_OF(pointers) - 1),                 \
                   "every field is listed")
TYPE(dense, "", no_pointers);
TYPE(window, ".dense", no_pointers);
TYPE(binary, "", no_pointers);
TYPE(map, "", no_pointers);
TYPE(copy, "", no_pointers);
TYPE(integer, "", no_pointers);
TYPE(svdf, ".dense", svdf_pointers);
TYPE(lstm, ".dense", lstm_pointers);

#define TYPE_OF(KIND, name, args, tiers) &args##_type,

const args_type *fields_of(lw_routine_kind kind) {
    static const args_type *const types[] = {LW_ROUTINE_KINDS(TYPE_OF)};
    return types[kind];
}
