/* An attention command on known values, and what it must give. */
#ifndef LW_TESTS_ATTENTION_PROBLEM_H
#define LW_TESTS_ATTENTION_PROBLEM_H

#include "tests/support/expect.h"
#include "tests/support/operand.h"
#include "tests/support/random.h"

enum { QUERY, KEY, VALUE, MASK, PAST_LENGTHS, KEY_LENGTHS, OUTPUT, KEY_CACHE, VALUE_CACHE, TENSORS };

typedef union attention_block {
    lw_attention_command command;
    struct {
        lw_header header;
        lw_tensor tensors[TENSORS];
    };
} attention_block;

typedef struct problem {
    lw_attention_command command; /* Its header and parameters. */
    operand tensors[TENSORS];     /* The output and the caches hold what is expected afterwards. */
    operand caches_before[2];
} problem;

/* Fills in the output and the caches by the text of docs/reference/attention.md, one query at a time. Stops
 * the test if that is further from double precision than the page allows. */
void solve(problem *drawn);

/* A float tensor's values as FP32, in memory to be freed; and the way back. */
float *to_fp32(const operand *tensor);
void from_fp32(operand *tensor, float *values);

#endif
