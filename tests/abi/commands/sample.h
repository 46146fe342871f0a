/* Good commands, for tests that spoil one thing at a time. */
#ifndef LW_TESTS_SAMPLE_H
#define LW_TESTS_SAMPLE_H

#include "tests/support/expect.h"

typedef struct sample {
    lw_conv_command command; /* A GEMM is the start of it. */
    uint8_t surplus[16];     /* Zeros past the known end. */
    size_t bytes;
    lw_context context;

    /* All the memory that the commands address. The arrays are larger than they need to be. */
    struct {
        uint8_t input[512];
        int8_t weights[512];
        int32_t bias[8], multipliers[8][2], zero_points[8];
        float scales[8];
        uint8_t output[1024];
    } data;
} sample;

extern sample s;

/* uint8 [2, 3] times int8 [3, 4], per column, with a bias, to uint8 [2, 4]. */
void reset_gemm(void);
/* The same with requant 1 and a multiplier for each column. */
void reset_fixed_point(void);
/* uint8 [1, 5, 5, 6] with int8 [4, 3, 3, 6], to uint8 [1, 3, 3, 4]. */
void reset_conv(void);

/* Makes the output dense, of this dtype, and not quantized. */
void set_plain_output(uint32_t dtype);

const char *sample_complaint(lw_status status, const char *text, bool query_sees_it);

/* Each calls RESET, which the file defines, then runs the statements, then the command.
 * A refusal leaves all of the data as it was. lw_query refuses alike, unless it would have to follow an
 * address. */
#define EXPECT_SAMPLE(status, text, query_sees_it, ...)                                                      \
    do {                                                                                                     \
        RESET();                                                                                             \
        __VA_ARGS__;                                                                                         \
        EXPECT_NO_COMPLAINT(sample_complaint(status, text, query_sees_it));                                  \
    } while (0)
#define REFUSED(text, ...) EXPECT_SAMPLE(LW_INVALID, text, true, __VA_ARGS__)
#define UNSUPPORTED(text, ...) EXPECT_SAMPLE(LW_UNSUPPORTED, text, true, __VA_ARGS__)
#define REFUSED_ON_EXECUTION(text, ...) EXPECT_SAMPLE(LW_INVALID, text, false, __VA_ARGS__)
#define ACCEPTED(...) EXPECT_SAMPLE(LW_OK, "", true, __VA_ARGS__)

#endif
