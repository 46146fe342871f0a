/* The drivers that run a layer. Each makes a plan from the shapes alone, so that a query and the call agree,
 * and then runs it in scratch of `tasks * task_bytes`. */
#ifndef LW_DISPATCH_LAYER_DRIVERS_DRIVERS_H
#define LW_DISPATCH_LAYER_DRIVERS_DRIVERS_H

#include "dispatch/layer/weights.h"
#include "kernels/clipped.h"
#include "kernels/depthwise.h"
#include "kernels/depthwise_in_place.h"
#include "kernels/depthwise_sliding.h"
#include "kernels/gemm.h"
#include "kernels/winograd.h"

typedef struct lw_layer_plan {
    const lw_layer *layer;
    const char *name;
    lw_panel_format format;
    bool in_place; /* The kernel reads the layer's plain weights where they lie. Only in firmware. */
    size_t tasks, task_bytes;
    uint8_t *scratch;                              /* Set before it runs. */
    void (*run)(const struct lw_layer_plan *plan); /* The plan is the first member of its driver's. */
} lw_layer_plan;

/* Any layer: rows of K inputs times panels. Fails only if no blocks are small enough for the budget. */
typedef struct lw_matmul_plan {
    lw_layer_plan common;
    const lw_gemm_kernel *kernel;
    lw_corrections corrections;     /* Of all panels, from an appendix. Most kernels have no list. */
    size_t block_rows, gather_rows; /* Rows packed, and gathered, at a time. */
    size_t gather_stride, packed_stride;
    size_t columns, buffered_columns; /* Columns prepared, and packed on the way, at a time. */
    size_t sum_count;                 /* Accumulators that fit in scratch. */
    size_t column_parts;              /* Into how many items a row block's columns are split. */
    const lw_gemm_job
        *only_call;     /* Of a prepared layer that is one call of the kernel, without its addresses. */
    size_t patch_bytes; /* 0 if rows are gathered straight from the image. */
    struct {
        size_t columns, gathered, packed, row_values, work, panels, sums, patch;
    } at;
} lw_matmul_plan;

bool lw_plan_matmul(const lw_layer *layer, lw_matmul_plan *plan);
bool lw_plan_matmul_with(const lw_layer *layer, const lw_gemm_kernel *kernel, lw_matmul_plan *plan);
void lw_run_matmul(const lw_layer_plan *common);

/* A prepared command keeps the constants of all columns, if they lie side by side and no scale of the input
 * or the output is in memory. The first gives 0 if not. The second is for a settled layer with packed
 * weights. */
size_t lw_kept_matmul_bytes(const lw_layer *layer);
const struct lw_columns *lw_keep_matmul(lw_matmul_plan *plan, uint8_t *memory);

/* Rows that are multiplied by one matrix; at least 1. The sizes alone decide, so that packing changes no
 * plan. */
int64_t lw_rows_per_matrix(const lw_layer *layer);

/* Sets gather_stride and packed_stride. A plan also serves any smaller K, once this is called with it. */
void lw_set_row_strides(lw_matmul_plan *plan, size_t k);

/* Transposed convolution: one run of that driver for each phase. */
bool lw_plan_transposed(const lw_layer *whole, lw_matmul_plan *plan);

/* What firmware has instead of the plans above and below: smaller blocks, and weights read in place. */
typedef struct lw_small_depthwise_plan {
    lw_layer_plan common;
    const lw_taps_kernel *kernel;
    size_t columns, lines, pixels; /* Outputs that go through scratch at a time. */
    struct {
        size_t panels, sums;
    } at;
} lw_small_depthwise_plan;

bool lw_plan_small_matmul(const lw_layer *layer, lw_matmul_plan *plan);
bool lw_plan_small_depthwise(const lw_layer *layer, lw_small_depthwise_plan *plan);

/* Along one axis, the outputs that lie `period` apart form an undilated convolution, with stride `stride`,
 * of the inputs that lie `input_step` apart. Each such phase is cut into tiles. */
typedef struct lw_lattice {
    int64_t period, input_step, stride;
    int64_t phases, longest; /* How many there are, and the outputs in the first. */
} lw_lattice;

lw_lattice lw_make_lattice(const lw_axis *axis);

/* Depthwise and narrow groups. Fails for any other layer. */
typedef struct lw_depthwise_plan {
    lw_layer_plan common;
    const lw_depthwise_kernel *kernel;
    bool by_rows; /* True depthwise: a lane holds rows, not channels. */
    lw_lattice y, x;
    size_t lines, pixels; /* Outputs in a tile. */
    size_t row_step;      /* Input rows between staged rows. */
    size_t row_taps, planes, tap_count;
    size_t staged_width, plane_bytes;
    size_t columns;
    size_t copy_stride; /* Bytes per pixel, when the input is copied before it is staged. */
    struct {
        size_t columns, taps, work, panels, copy, staged, sums;
    } at;
} lw_depthwise_plan;

bool lw_plan_depthwise(const lw_layer *layer, lw_depthwise_plan *plan);
void lw_run_depthwise(const lw_layer_plan *common);

/* Depthwise and narrow groups, on an input that kernels can address. Fails unless the tier has a kernel for
 * the layer's window. */
typedef struct lw_window_plan {
    lw_layer_plan common;
    const lw_window_kernel *kernel;
    lw_window_shape shape;
    lw_window_needs needs;
    int down,
        across; /* The axes that the kernel takes for LW_Y and LW_X. The plan's areas are as it sees them. */
    lw_lattice y, x;
    size_t stretches, columns,
        capacity; /* Stretches of channels; the last may have up to 15 more than `columns`. */
    size_t band_lines;
    int64_t bands;                  /* In a phase. */
    size_t sum_columns, sum_pixels; /* What goes through scratch at a time, without a final sink. */
    struct {
        size_t columns, weights, fill, work, sums, panels;
    } at;
} lw_window_plan;

bool lw_plan_window(const lw_layer *layer, lw_window_plan *plan);

enum { LW_WINOGRAD_SUM_COLUMNS = 64 /* Go through the output stage together. */ };

/* 3 x 3 at stride 1. Fails for any other layer, and where the GEMM driver is about as quick. */
typedef struct lw_winograd_plan {
    lw_layer_plan common;
    const lw_winograd_kernel *kernel;
    lw_lattice y, x;
    int64_t tiles_down, tiles_across, tiles; /* In a phase, in a phase, and in all. */
    size_t slices, slice_channels;           /* The last slice of a group's channels may be smaller. */
    size_t block_tiles, columns, column_parts;
    size_t position_bytes;
    struct {
        size_t columns, places, patch, inputs, filters, products, sums, row_sums, pixel_sums, taps, panels;
    } at;
} lw_winograd_plan;

bool lw_plan_winograd(const lw_layer *layer, lw_winograd_plan *plan);
void lw_run_winograd(const lw_layer_plan *common);

typedef union lw_driver_plan {
    lw_layer_plan common;
    lw_matmul_plan matmul;
    lw_small_depthwise_plan small_depthwise;
#ifndef LW_SMALL_STACK
    lw_depthwise_plan depthwise;
    lw_window_plan window;
    lw_winograd_plan winograd;
#endif
} lw_driver_plan;

/* In firmware, the scratch after a driver's own, in which the layer and its plan lie while they run. */
#define LW_MOVED_PLAN_BYTES lw_align(sizeof(lw_layer) + sizeof(lw_driver_plan), LW_SCRATCH_ALIGN)

/* lw_pack_weights, and how many bytes it writes. */
int64_t lw_packed_size(const lw_layer_plan *plan);
lw_status lw_pack_panels(const lw_layer_plan *plan);

#endif
