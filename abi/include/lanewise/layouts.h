/* Layouts by name. docs/reference/layouts.md gives each one's index formula. */
#ifndef LANEWISE_LAYOUTS_H
#define LANEWISE_LAYOUTS_H

#include "tensor.h"

/* Describes a new tensor with the dtype, sizes, tags and quantization of `like`, stored in a named layout.
 * Its address is 0, and storage.nbytes says what to allocate. `tensor` may be `like`. In either case:
 *
 *   NCHW, HWC, ...   Any order of the tags N, C, D, H, W.
 *   ADBC, BA, ...    Any order of the axes, where A is axis 0. GENERIC is row-major.
 *   NC4HW4, ...      The blocked layouts that lw_layout_name lists.
 *   NT_N_PACKED      FP32 or FP16 weights [N, K...], in panels of 16 bytes along N.
 *   SIMA             SiMa's accelerator tiles of [N,] [D,] H, W, C.
 *
 * Layouts find their axes by tag. Unless every axis has one, the axes are taken to be in the order
 * N, D, H, W, C, and get those tags. `tile_sizes` has an entry per axis for SIMA, and is otherwise NULL. */
LW_API lw_status lw_lay_out(const lw_tensor *like, const char *layout, const int64_t *tile_sizes,
                            lw_tensor *tensor, lw_error *error);

/* Counts through the names that are not an order of axes, and gives NULL past the last. */
LW_API const char *lw_layout_name(size_t index);

#endif
