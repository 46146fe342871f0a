/* The output is made row by row, in strips narrow enough for the first-level cache. For each row, the taps
 * are gathered from the frame into one plane for each channel; they get their colour there, are blended, and
 * leave in the output's order and type. So pixels of the frame that no tap reads cost nothing.
 * The antialiased resize reads them all, and smooth.c says how. */
#ifndef LW_DISPATCH_PREPROC_PLAN_H
#define LW_DISPATCH_PREPROC_PLAN_H

#include "dispatch/convert/box.h"
#include "dispatch/preproc/preproc.h"
#include "kernels/activation.h"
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
    size_t ring, sums_down, starts, sums_across; /* Only for smoothing, whose planes are a run apart. */
    size_t pitch;                                /* Of pixels. Taps and levels take twice as many bytes. */
    size_t bytes;
} lw_strip_layout;

/* The sizes of the antialiased resize's buffers. */
typedef struct lw_smoothing {
    int32_t columns; /* Of the frame, in a run: whole steps. */
    int32_t rows;    /* Of the frame, kept with their colour: an even number. */
    int32_t taps;    /* Weights across for each pixel of the output: a multiple of LW_SMOOTH_TAP_STEP. */
} lw_smoothing;

typedef struct lw_preproc_plan {
    const lw_preproc *preproc;
    const lw_preproc_kernels *kernels;
    const lw_lookup_kernel *lookup;
    lw_box_writer writer;
    lw_frame_part sources[3];
    unsigned source_count;
    bool blends, smooths; /* With neither, every output pixel is one tap. */
    bool by_table;    /* The output is bytes, each a function of its pixel and channel. Otherwise floats. */
    bool interleaved; /* Rows leave with their channels last. */
    bool direct;      /* They go straight to the output, and not in blocks through the converter. */
    int32_t strip_width, block_rows, band_rows; /* An item of work is one band of one strip. */
    size_t strips, bands, tasks;
    lw_smoothing smoothing;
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
    /* For smoothing, within the crop; each pair is a first and an end. */
    int32_t reach[2];     /* The columns that the strip reads. */
    int32_t run;          /* The first column of the run that has its tables, or -1. */
    int32_t kept_rows[2]; /* The rows of that run in the ring. */
} lw_strip;

/* One task on one frame. */
typedef struct lw_row_worker {
    const lw_preproc_plan *plan;
    lw_strip *strip;
    int64_t frame;
    unsigned colors;    /* Planes once the colour is converted: 1 if either side is grey. */
    uint8_t *pixels[3]; /* A row of the strip, for each channel of the output. */
    uint8_t *shown[3];  /* Where the picture's R, G and B start in those. */
} lw_row_worker;

static inline void *lw_strip_buffer(lw_strip *strip, size_t start) {
    return (uint8_t *)strip + start;
}

/* plan.c */
int64_t lw_preproc_terms(const lw_preproc *preproc); /* The work for each element of the output. */
lw_status lw_plan_preproc(const lw_call *call, const lw_preproc *preproc, lw_preproc_plan *plan);

/* sources.c */
void lw_find_sources(lw_preproc_plan *plan);
void lw_prepare_taps(const lw_preproc_plan *plan, lw_strip *strip, size_t count); /* From their columns. */
void lw_read_taps(const lw_row_worker *at, int32_t y, uint8_t *const *planes);    /* With their colour. */

/* smooth.c */
void lw_start_smoothing(const lw_preproc_plan *plan, lw_strip *strip); /* For each new strip. */
void lw_smooth_row(const lw_row_worker *at, int32_t resized);

/* values.c. Makes the tables or normalizations, once the plan has its scratch. */
void lw_prepare_values(lw_preproc_plan *plan);

/* rows.c */
void lw_run_preproc(const lw_call *call, const lw_preproc_plan *plan);

#endif
