/* A tensor's values and quantization, apart from any layout. */
#ifndef LW_TESTS_OPERAND_H
#define LW_TESTS_OPERAND_H

#include <lanewise/lanewise.h>

#include <stdbool.h>

typedef struct operand {
    uint32_t dtype, rank; /* With dtype 0 it is absent. */
    int64_t sizes[LW_MAX_RANK];
    uint8_t *values;        /* Row-major. */
    unsigned repeated_axes; /* One bit for each axis along which the values repeat, so its stride may be 0. */

    uint32_t scheme, quant_axis;
    bool inverse;
    size_t param_count; /* At least 1 is allocated; without quantization it holds scale 1 and zero point 0. */
    float *scales;
    int32_t *zero_points;
} operand;

/* Zeros, without quantization. */
operand operand_make(uint32_t dtype, uint32_t rank, const int64_t *sizes);
void operand_free(operand *tensor);

/* Every scale becomes 1 and every zero point 0. */
void operand_quantize(operand *tensor, uint32_t scheme, uint32_t axis);

size_t operand_count(const operand *tensor);
size_t operand_bytes(const operand *tensor);

/* For integer dtypes of up to 32 bits. */
int64_t dtype_least(uint32_t dtype);
int64_t dtype_most(uint32_t dtype);
int64_t operand_get(const operand *tensor, size_t index);

/* Stores the low bytes, so it also takes a float's bits. */
void operand_set(operand *tensor, size_t index, int64_t value);
void operand_fill(operand *tensor, int64_t value);

/* Copies index 0 of the axis to every other. */
void operand_repeat(operand *tensor, uint32_t axis);

/* calloc that aborts without memory, and never gives NULL. */
void *zeroed(size_t count, size_t bytes);

#endif
