/* What the public functions on descriptors share. */
#ifndef LW_ABI_TENSOR_DESCRIPTOR_H
#define LW_ABI_TENSOR_DESCRIPTOR_H

#include "abi/tensor/view.h"

#define LW_REQUIRE(pointer, report) LW_TRY((pointer) ? LW_OK : LW_REFUSE((report), "%s is NULL", #pointer))
#define LW_CANNOT(report, ...) LW_FAIL((report), LW_UNSUPPORTED, __VA_ARGS__)

/* lw_view_open for a pointer that may be NULL. */
lw_status lw_open_argument(lw_view *view, const lw_tensor *tensor, const char *name, unsigned options,
                           const lw_report *report);

/* Hands over a descriptor that was put together, unless it breaks a rule. */
lw_status lw_deliver(const lw_tensor *made, const char *name, lw_tensor *result, const lw_report *report);

/* Opens a tensor for `other`, a system that knows neither quantization nor packed weights. */
lw_status lw_open_for_export(lw_view *view, const lw_tensor *tensor, const char *other,
                             const lw_report *report);

/* Refuses the strides of a strided view that `other` cannot hold. */
enum { LW_WHOLE_STRIDES = 1, LW_FORWARD_STRIDES = 2 };
lw_status lw_check_strides(const lw_view *view, unsigned rules, const char *other, const lw_report *report);

/* The strides of a strided view in units of `unit` bytes, with row-major values where any would do. */
void lw_plain_strides(const lw_view *view, int64_t unit, int64_t *strides);

/* How far a step along an axis moves in the arrays of scales and zero points. */
int64_t lw_pair_stride(const lw_view *view, unsigned axis);

/* The axes of a strided view, largest stride first. Ties keep their order. */
void lw_axes_by_stride(const lw_view *view, uint8_t *order);

/* Whether the sizes are equal and every element lies at the same distance from the first, however the two
 * layouts are spelled. Padding is not compared. */
bool lw_same_offsets(const lw_view *a, const lw_view *b);

static inline uint64_t lw_first_address(const lw_view *view) {
    return view->storage.addr + (uint64_t)view->storage.storage_offset_bytes;
}

/* A stride in elements as one in bytes. One too large for any tensor stays too large. */
int64_t lw_stride_in_bytes(int64_t stride, uint32_t dtype);

/* Compares a user's text with a name in capitals, in either case. */
bool lw_is_name(const char *text, const char *name);

static inline char lw_capital(char letter) {
    return (char)(letter >= 'a' && letter <= 'z' ? letter - 'a' + 'A' : letter);
}

static inline bool lw_all_zero(const void *data, size_t bytes) {
    while (bytes && ((const uint8_t *)data)[bytes - 1] == 0)
        bytes--;
    return bytes == 0;
}

#endif
