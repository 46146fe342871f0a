/* What Python, TVM and the command do about an argument that was left out: they infer it where one answer is
 * right, and otherwise refuse. To the library, a tensor without quantization simply has scale 1. */
#ifndef LW_DEFAULTS_DEFAULTS_H
#define LW_DEFAULTS_DEFAULTS_H

#include <lanewise/lanewise.h>

#include <stdbool.h>

/* What follows the name of a quantization that is needed, in a message. */
#define QUANT_IS_MISSING "is missing, and the result depends on it; for plain integers give a scale of 1"

bool is_float(uint32_t dtype);

/* Whether it is of integers, and has no quantization. */
bool lacks_quant(const lw_tensor *tensor);

/* These give "input_quant", "weights_quant" or "output_quant" if that is needed but absent, or else NULL. */
const char *missing_in_conversion(const lw_tensor *input, const lw_tensor *output);
const char *missing_in_layer(const lw_tensor *input, const lw_tensor *weights, const lw_tensor *output,
                             bool has_multipliers);

/* The 8-bit dtype that alone can hold the tensor's zero points, or `usual` if both can. */
uint32_t dtype_by_zero_points(const lw_tensor *tensor, uint32_t usual);
bool has_only_zero_point(const lw_tensor *tensor, int32_t zero_point);

typedef struct real_range {
    double least, most;
} real_range;

/* What an 8-bit tensor can stand for. */
real_range reals_of(const lw_tensor *tensor);

/* The dtype for a quantized 8-bit output of such values. It is the input's, unless only the other one holds
 * them all. LW_ABSENT means that the user must choose, since uint8 would lose every negative value. */
uint32_t dtype_for_reals(const lw_tensor *output, real_range reals, uint32_t input_dtype);
#define DTYPE_IS_MISSING                                                                                     \
    "is missing, and uint8 with zero point 0 would lose the negative values: give int8, or uint8 to clamp "  \
    "them"

/* The stored values that pixels of 0 to 255 give in a PREPROC output, before they are clamped. */
typedef struct stored_range {
    double least, most;
    bool is_whole; /* The normalization takes whole numbers to whole numbers. */
} stored_range;

/* `output` has its channels last. */
stored_range range_of_pixels(const lw_preproc_command *command, const lw_tensor *output);

/* Whether the dtype holds the range. A quantization that was calibrated on pictures may clip the ends a
 * little, so 1/32 of the range may be lost. */
bool holds_range(uint32_t dtype, stored_range range);

/* The 8-bit dtype for a quantized PREPROC output: `usual`, unless the other loses less of the range. */
uint32_t dtype_for_range(const lw_tensor *output, stored_range range, uint32_t usual);

/* Whether a DLTensor is in CUDA's managed memory. The library reads that, since a C caller can wait for the
 * GPU first. The bindings are given no stream to wait for. */
bool is_managed_by_cuda(const void *dl_tensor);
#define MANAGED_BY_CUDA "is in CUDA managed memory, which a GPU may still be using: copy it to the CPU"

#endif
