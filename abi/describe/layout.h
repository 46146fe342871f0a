/* Named layouts, as lists of stored dimensions. */
#ifndef LW_ABI_DESCRIBE_LAYOUT_H
#define LW_ABI_DESCRIBE_LAYOUT_H

#include "abi/tensor/descriptor.h"

/* Outermost first. An axis with a block b is padded to a multiple of b. If it is also split, x / b and
 * x % b are two dimensions, and the second is the inner one. */
typedef struct lw_dimensions {
    uint8_t axis[LW_MAX_RANK];
    unsigned count;
    unsigned inner; /* A bit for each dimension. */
    uint32_t rank;  /* The rest is for each logical axis. */
    unsigned split;
    uint8_t block[LW_MAX_RANK];
    uint8_t tags[LW_MAX_RANK];
} lw_dimensions;

lw_status lw_check_layout_name(const char *layout, const lw_report *report);

/* Whether a name is one of the blocked layouts, all of which are VART's. */
bool lw_is_blocked_layout(const char *layout);

/* How many logical axes a blocked layout or an order of axes has. */
uint32_t lw_layout_rank(const char *layout);

/* The dimensions of a blocked layout, an order of axes or GENERIC, for a tensor with these tags. */
lw_status lw_find_dimensions(const char *layout, uint32_t rank, const uint8_t *tags,
                             lw_dimensions *dimensions, const lw_report *report);
int64_t lw_dimension_size(const lw_dimensions *dimensions, unsigned index, const int64_t *sizes);

/* Fills in missing tags: the `rank` tags in the bit set `wanted`, in the order N, D, H, W, C. */
lw_status lw_complete_tags(const char *layout, unsigned wanted, uint32_t rank, uint8_t *tags,
                           const lw_report *report);

/* Sets the physical view and the tags of a tensor that has its dtype, sizes and tags. */
lw_status lw_lay_out_sima(lw_tensor *tensor, const int64_t *tile_sizes, uint32_t tile_align,
                          const lw_report *report);

/* Whether a tensor has a named layout, and storage for all its padding. */
lw_status lw_check_layout(const lw_view *view, const char *layout, const lw_report *report);

#endif
