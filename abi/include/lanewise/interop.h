/* To and from the tensor descriptions of other systems, without their headers. Data is borrowed, never
 * read. What one side cannot express, such as quantization, gives LW_UNSUPPORTED and is named in the
 * message. VART's and SiMa's forms follow public sources, and were not checked on their hardware. */
#ifndef LANEWISE_INTEROP_H
#define LANEWISE_INTEROP_H

#include "tensor.h"

/* `dl_tensor` points at a DLTensor, or at a DLManagedTensor, which starts with one. */
LW_API lw_status lw_from_dlpack(const void *dl_tensor, lw_tensor *tensor, lw_error *error);

/* `managed` points at a DLManagedTensorVersioned of major version 1. With `for_writing` not zero, a
 * read-only one is refused. Calling its deleter is left to the caller. */
LW_API lw_status lw_from_dlpack_versioned(const void *managed, int for_writing, lw_tensor *tensor,
                                          lw_error *error);

/* Fills a DLTensor for the CPU. It points at `shape` and `strides`, which get an entry for each axis and
 * must live as long as it does. Tags are dropped. */
LW_API lw_status lw_to_dlpack(const lw_tensor *tensor, void *dl_tensor, int64_t *shape, int64_t *strides,
                              lw_error *error);

/* The part of VART's NpuTensorInfo that describes memory. Its enums go by name, as their values shift. */
typedef struct lw_vart_info {
    char dtype[16];               /* "INT8", "BF16", "FLOAT32", ... */
    char layout[16];              /* "NHWC", "HCWNC4", "GENERIC", ... */
    int64_t shape[LW_MAX_RANK];   /* The stored dimensions, outermost first: five for HCWNC4. */
    int64_t strides[LW_MAX_RANK]; /* In elements. When read, all zeros stand for dense. */
    uint32_t order[LW_MAX_RANK];  /* GENERIC: dimension i is logical axis order[i]; all zeros is in order. */
    uint64_t size;                /* The product of `shape`. When read, 0 leaves it unchecked. */
    uint64_t size_in_bytes;       /* When read, 0 stands for just enough. */
    uint32_t rank;                /* Entries in shape, strides and order. */
    uint32_t reserved[11];
} lw_vart_info;

/* The tensor's axes are in the order N, H, W, C, as far as the layout has them, and its address is 0.
 * `sizes` gives their sizes without padding; with NULL, the padding counts as elements. */
LW_API lw_status lw_from_vart(const lw_vart_info *info, const int64_t *sizes, lw_tensor *tensor,
                              lw_error *error);

/* `layout` is the name of VART's that the tensor must have, or NULL for the first that fits. */
LW_API lw_status lw_to_vart(const lw_tensor *tensor, const char *layout, lw_vart_info *info, lw_error *error);

/* The packed descriptor of SiMa's runtime, at any alignment. */
#define LW_SIMA_BYTES 138

/* It has one code for INT16 and BF16. `dtype16` says which is meant; with 0 that code is refused. */
LW_API lw_status lw_from_sima(const void *descriptor, uint32_t dtype16, lw_tensor *tensor, lw_error *error);
LW_API lw_status lw_to_sima(const lw_tensor *tensor, void *descriptor, lw_error *error);

#endif
