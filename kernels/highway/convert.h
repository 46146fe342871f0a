/* The converter's kernels in C++. Their table is in C, which can name the slots. */
#ifndef LW_KERNELS_HIGHWAY_CONVERT_H
#define LW_KERNELS_HIGHWAY_CONVERT_H

#ifdef __cplusplus
extern "C" {
#endif

#include "kernels/shared/convert_rows.h"

#define LW_CONVERT_FN(name) void lw_##name##_highway(const lw_rows *rows, const void *detail)
#define LW_DECLARE_CASTS(dtype)                                                                              \
    LW_CONVERT_FN(from_##dtype);                                                                             \
    LW_CONVERT_FN(to_##dtype);

LW_VECTOR_DTYPES(LW_DECLARE_CASTS)
LW_CONVERT_FN(shuffle);
LW_CONVERT_FN(transpose_1);
LW_CONVERT_FN(transpose_2);
LW_CONVERT_FN(transpose_4);
LW_CONVERT_FN(transpose_8);
LW_CONVERT_FN(interleave_1);
LW_CONVERT_FN(interleave_2);
LW_CONVERT_FN(interleave_4);

#ifdef __cplusplus
}
#endif

#endif
