/* The output is made row by row, in strips narrow enough for the first-level cache. For each row, the taps
 * are gathered from the frame into one plane for each channel; they get their colour there, are blended, and
 * leave in the output's order and type. So pixels of the frame that no tap reads cost nothing. */
#ifndef LW_DISPATCH_PREPROC_PLAN_H
#define LW_DISPATCH_PREPROC_PLAN_H

#include "dispatch/box.h"
#include "dispatch/preproc/preproc.h"
#include "kernels/between.h"
#include "kernels/preproc.h"

/* Channels of the frame that lie close enough together to be gathered at once. */
typedef struct lw_frame_part {
    const uint8_t *data; /* Of its input, once that is bound. */
    ptrdiff_t offset;    /* From there to the channel at the lowest address. */
    ptrdiff_t stride, row_stride, frame_stride, channel_step;
    int32_t low, high; /* A row's bytes, from its first pixel. */
    uint8_t input, shift, channels;
    uint8_t planes[3];   /* Where each channel goes. */
    uint8_t window_room; /* 0: the scalar kernel gathers it. */
    bool repeats;        /* It has the windows of the source before it. */
} lw_frame_part;

/* Where a task's buffers start in its scratch. Those with planes have three, a pitch apart. */
typedef struct lw_strip_layout {
    size_t columns, weights, windows[3], taps, levels[2], pixels, packed, block;
    size_t pitch; /* Of pixels. Taps and levels take twice as many bytes. */
    size_t bytes;
} lw_strip_layout;

typedef struct lw_preproc_plan {
    const lw_preproc *preproc;
    const lw_preproc_kernels *kernels;
    const lw_lookup_kernel *lookup;
    lw_box_writer writer;
    lw_frame_part sources[3];
    unsigned source_count;
    bool blends;      /* Otherwise every output pixel is one tap. */
    bool by_table;    /* The output is bytes, each a function of its pixel and channel. Otherwise floats. */
    bool interleaved; /* Rows leave with their channels last. */
    bool direct;      /* They go straight to the output, and not in blocks through the converter. */
    int32_t strip_width, block_rows, band_rows; /* An item of work is one band of one strip. */
    size_t strips, bands, tasks;
    lw_strip_layout layout;
    size_t scratch_bytes; /* The tasks', then the tables or normalizations. */

    uint8_t *scratch;
    const uint8_t *tables;                  /* For each channel. */
    const lw_normalization *normalizations; /* Without tables: for each channel, or one for all. */
    int16_t offsets[3]; /* What a channel's table adds to every pixel, or -1 if it does more. */
    uint8_t fill[3];    /* After the table. */
} lw_preproc_plan;

/* What a task knows of the strip that it worked on last. It lies at the start of the task's scratch. */
typedef struct lw_strip {
    int32_t left, width;   /* In the output. */
    int32_t margin, shown; /* Pixels of fill before the picture, and of the picture. */
    size_t count;          /* `shown`, in whole steps. */
    lw_taps taps[3];
    int32_t level_rows[2]; /* The frame's rows that the levels are from, or -1. */
} lw_strip;

static inline void *lw_strip_buffer(lw_strip *strip, size_t start) {
    return (uint8_t *)strip + start;
}

/* plan.c */
lw_status lw_plan_preproc(const lw_call *call, const lw_preproc *preproc, lw_preproc_plan *plan);

/* sources.c */
void lw_find_sources(lw_preproc_plan *plan);
void lw_prepare_strip(const lw_preproc_plan *plan, lw_strip *strip, int32_t left);

/* values.c. Makes the tables or normalizations, once the plan has its scratch. */
void lw_prepare_values(lw_preproc_plan *plan);

/* rows.c */
void lw_run_preproc(const lw_call *call, const lw_preproc_plan *plan);

#endif
