/* Helpers that fill descriptors and commands. They do not fail: from arguments that make no sense, such
 * as a rank of 9, they make a descriptor that lw_execute refuses with a message. */
#ifndef LANEWISE_DESCRIBE_H
#define LANEWISE_DESCRIBE_H

#include "command.h"

/* Bytes per element, and a name such as "int8"; 0 and NULL for an unknown dtype. */
LW_API size_t lw_dtype_bytes(uint32_t dtype);
LW_API const char *lw_dtype_name(uint32_t dtype);

/* The C type that stores an element, such as "int8_t"; "uint16_t" for BF16 and FP16. NULL if unknown. */
LW_API const char *lw_dtype_c_name(uint32_t dtype);

/* A row-major tensor. `data` may be NULL for lw_query. */
LW_API lw_tensor lw_dense(uint32_t dtype, const void *data, uint32_t rank, const int64_t *sizes);
LW_API lw_tensor lw_vector(uint32_t dtype, const void *data, int64_t size);
LW_API lw_tensor lw_matrix(uint32_t dtype, const void *data, int64_t rows, int64_t columns);

/* `data` points at element (0, ..., 0). The storage is exactly the bytes that the strides reach. */
LW_API lw_tensor lw_strided(uint32_t dtype, const void *data, uint32_t rank, const int64_t *sizes,
                            const int64_t *strides_bytes);

/* Tags the axes with one letter each, such as "NCHW"; '?' leaves an axis untagged. */
LW_API void lw_set_axes(lw_tensor *tensor, const char *letters);

/* Quantization per tensor, per index of one axis, or per row. The arrays are borrowed, and `zero_points`
 * may be NULL. */
LW_API void lw_set_scale(lw_tensor *tensor, float scale, int32_t zero_point);
LW_API void lw_set_axis_scales(lw_tensor *tensor, uint32_t axis, const float *scales,
                               const int32_t *zero_points);
LW_API void lw_set_row_scales(lw_tensor *tensor, const float *scales, const int32_t *zero_points);

/* Quantization per tensor by a pair in memory, which DYNAMIC_QUANTIZE writes and the next command reads.
 * `zero_point` may be NULL. */
LW_API void lw_set_dynamic_scale(lw_tensor *tensor, const float *scale, const int32_t *zero_point);

/* Points a weights descriptor at what lw_pack_weights wrote. */
LW_API void lw_set_packed(lw_tensor *weights, const void *packed, size_t packed_bytes);

/* Commands with every parameter at its default. `bias` may be NULL. */
LW_API lw_convert_command lw_make_convert(const lw_tensor *input, const lw_tensor *output);
LW_API lw_gemm_command lw_make_gemm(const lw_tensor *input, const lw_tensor *weights, const lw_tensor *bias,
                                    const lw_tensor *output);
LW_API lw_conv_command lw_make_conv(const lw_tensor *input, const lw_tensor *weights, const lw_tensor *bias,
                                    const lw_tensor *output);

/* One row (M, e) of a multipliers tensor, with real = M * 2^(e - 31). Refuses a negative number, a NaN
 * and anything that rounds to 2^30 or more; what is below 2^-32 gives (0, 0). */
LW_API lw_status lw_multiplier(double real, int32_t row[2], lw_error *error);

#endif
