/* One command on known values, run on every tier in random layouts and contexts. */
#ifndef LW_TESTS_ROWS_TRIAL_H
#define LW_TESTS_ROWS_TRIAL_H

#include "tests/support/expect.h"
#include "tests/support/operand.h"
#include "tests/support/random.h"

enum { MOST_TENSORS = 7 };

/* The tensors of any block follow its header. */
typedef union any_command {
    struct {
        lw_header header;
        lw_tensor tensors[MOST_TENSORS];
    };
    lw_binary_command binary;
    lw_pool_command pool;
    lw_activation_command activation;
    lw_softmax_command softmax;
    lw_row_command row;
    lw_reduce_command reduce;
    lw_dynamic_quantize_command dynamic_quantize;
    lw_power_command power;
    lw_norm_command norm;
    lw_rotary_command rotary;
    lw_gated_command gated;
} any_command;

typedef struct trial {
    any_command command; /* Its header and parameters. */
    operand
        tensors[MOST_TENSORS]; /* As in the block. An output holds the expected values and quantization. */
    bool symmetric;            /* A dynamic quantization without zero points. */
} trial;

/* Draws a trial. About one in twenty is large enough for threads. */
typedef void trial_source(trial *drawn, rng *random);

/* Expects every byte of the output's storage to be right, and each tier to have run vector kernels. */
void check_trials(trial_source *source, uint64_t cases);

/* Takes the expected output from the scalar tier, on dense tensors. */
void expect_scalar_result(trial *drawn);

/* Rank 0 to 5, or from `least_rank`; some are empty. The last size takes every remainder of a vector. */
uint32_t draw_sizes(rng *random, uint32_t least_rank, int64_t *sizes);

/* int8 or uint8 with a scale and a zero point. The values are uniform, extreme or close together. */
operand draw_bytes(rng *random, uint32_t rank, const int64_t *sizes);
operand draw_integers(rng *random, uint32_t dtype, uint32_t rank, const int64_t *sizes);
operand draw_floats(rng *random, uint32_t rank, const int64_t *sizes);
float draw_magnitude(rng *random, int least_exponent, int most_exponent);
lw_requant_params draw_params(rng *random, const operand *output);

/* value * real, with `real` cut to 31 bits and the two roundings of the fixed-point mode. */
double rescaled(double value, double real);

/* Of the input's element that goes with one of the output's. */
size_t broadcast_index(const operand *input, const operand *output, size_t index);

double number_at(const operand *tensor, size_t index); /* As stored, in FP32 or an integer dtype. */
void quantize_like(operand *tensor, const operand *other);
float scale_of(const operand *tensor);
void set_clamped(operand *output, size_t index, double value, const lw_requant_params *params);

#endif
