/* The drivers that run an 8-bit layer. Each makes a plan from the shapes alone, so that a query and the call
 * agree, and then runs it in scratch of `tasks * task_bytes`. */
#ifndef LW_DISPATCH_LAYER_DRIVERS_DRIVERS_H
#define LW_DISPATCH_LAYER_DRIVERS_DRIVERS_H

#include "dispatch/call/tasks.h"
#include "dispatch/layer/channel_params.h"
#include "kernels/clipped.h"
#include "kernels/depthwise.h"
#include "kernels/depthwise_in_place.h"
#include "kernels/depthwise_sliding.h"
#include "kernels/gemm.h"
#include "kernels/winograd.h"

/* The first member of every driver's plan. */
typedef struct lw_layer_plan {
    const lw_layer *layer;
    const struct lw_driver *driver;
    const char *name;
    lw_panel_format format;
    bool in_place;      /* The kernel reads the layer's plain weights where they lie. Only in firmware. */
    uint16_t job_bytes; /* What `keep` may write after the constants of all channels. */
    size_t tasks, task_bytes;
    uint8_t *scratch; /* Set before it runs. */
} lw_layer_plan;

/* Any layer: rows of K inputs times panels. */
typedef struct lw_matmul_plan {
    lw_layer_plan common;
    const lw_gemm_kernel *kernel;
    lw_corrections corrections;     /* Of all panels, from an appendix. Most kernels have no list. */
    size_t block_rows, gather_rows; /* Rows packed, and gathered, at a time. */
    size_t gather_stride, packed_stride;
    size_t columns, buffered_columns; /* Columns prepared, and packed on the way, at a time. */
    size_t sum_count;                 /* Accumulators that fit in scratch. */
    size_t part_columns;              /* Of a group, in one item of work. */
    /* If a prepared layer is one call of the kernel: its job, without the addresses. */
    const lw_gemm_job *only_call;
    size_t patch_bytes; /* 0 if rows are gathered straight from the image. */
    struct {
        size_t columns, gathered, packed, row_values, work, panels, sums, patch;
    } at;
} lw_matmul_plan;

bool lw_plan_matmul_with(const lw_layer *layer, const lw_gemm_kernel *kernel, lw_matmul_plan *plan);

/* Rows that are multiplied by one matrix; at least 1. The sizes alone decide, so that packing changes no
 * plan. */
int64_t lw_rows_per_matrix(const lw_layer *layer);

/* Sets gather_stride and packed_stride. A plan also serves any smaller K, once this is called with it. */
void lw_set_row_strides(lw_matmul_plan *plan, size_t k);

/* Depthwise for firmware, with the image and the weights read where they lie. */
typedef struct lw_in_place_plan {
    lw_layer_plan common;
    const lw_in_place_kernel *kernel;
    size_t columns, lines, pixels; /* Outputs that go through scratch at a time. */
    struct {
        size_t panels, sums;
    } at;
} lw_in_place_plan;

/* Along one axis, the outputs that lie `period` apart form an undilated convolution, with stride `stride`,
 * of the inputs that lie `input_step` apart. Each such phase is cut into tiles. */
typedef struct lw_lattice {
    int64_t period, input_step, stride;
    int64_t phases, longest; /* How many there are, and the outputs in the first. */
} lw_lattice;

/* Output r + period * i, at tap t, reads input r * stride - pad + dilation * (i * stride / g + t), where g is
 * the greatest common divisor of stride and dilation, and period is dilation / g. */
static inline lw_lattice lw_make_lattice(const lw_axis *axis) {
    const int64_t dilation = axis->kernel == 1 ? axis->stride : axis->dilation;
    if (dilation == 1)
        return (lw_lattice){1, 1, axis->stride, 1, axis->out};
    const int64_t divisor = lw_gcd(axis->stride, dilation), period = dilation / divisor;
    return (lw_lattice){period, dilation, axis->stride / divisor, lw_min(period, axis->out),
                        lw_ceil_div(axis->out, period)};
}

/* Depthwise and narrow groups, from tiles that are first copied into the order of the lanes. */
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

/* Depthwise and narrow groups, straight from an input that kernels can address. */
typedef struct lw_sliding_plan {
    lw_layer_plan common;
    const lw_sliding_kernel *kernel;
    lw_sliding_shape shape;
    lw_sliding_needs needs;
    /* The axes that the kernel takes for LW_Y and LW_X. The plan's areas are as it sees them. */
    int down, across;
    lw_lattice y, x;
    /* Stretches of channels. The last may have up to 15 more than `columns`. */
    size_t stretches, columns, capacity;
    size_t band_lines;
    int64_t bands;                   /* In a phase. */
    size_t sum_columns, sum_pixels;  /* What goes through scratch at a time, without a final sink. */
    const lw_sliding_job *only_call; /* As in lw_matmul_plan. */
    struct {
        size_t columns, weights, fill, work, sums, panels;
    } at;
} lw_sliding_plan;

enum { LW_WINOGRAD_SUM_COLUMNS = 64 /* Go through the output stage together. */ };

/* 3 x 3 at stride 1. */
typedef struct lw_winograd_plan {
    lw_layer_plan common;
    const lw_winograd_kernel *kernel;
    lw_lattice y, x;
    int64_t tiles_down, tiles_across, tiles; /* In a phase, in a phase, and in all. */
    size_t slices, slice_channels;           /* The last slice of a group's channels may be smaller. */
    size_t block_tiles, columns, part_columns;
    size_t position_bytes;
    struct {
        size_t columns, places, patch, inputs, filters, products, sums, row_sums, pixel_sums, taps, panels;
    } at;
} lw_winograd_plan;

typedef union lw_driver_plan {
    lw_layer_plan common;
    lw_matmul_plan matmul;
    lw_in_place_plan in_place;
#ifndef LW_SMALL_STACK
    lw_depthwise_plan depthwise;
    lw_sliding_plan sliding;
    lw_winograd_plan winograd;
#endif
} lw_driver_plan;

/* The quickest way to run a layer that has been found so far. All ways do the same work, so a cost is stated
 * as a rate: the layer's own multiply-adds per nanosecond, on one core. */
typedef struct lw_offer {
    const void *kernel; /* Of the kind that the offering driver runs. */
    float macs_per_ns;
    /* Only for a sliding kernel: whether it takes the image with its axes swapped, and what it then needs. */
    bool turned;
    lw_sliding_needs needs;
} lw_offer;

typedef bool lw_applies_fn(const lw_layer *layer);

/* A driver's cost. It replaces the offer, and returns true, if it has a kernel that is allowed, fits the
 * shape and is quicker. */
typedef bool lw_offer_fn(const lw_layer *layer, lw_offer *best);

/* Returns false if the blocks do not fit the scratch budget. */
typedef bool lw_plan_fn(const lw_layer *layer, const lw_offer *offer, lw_driver_plan *plan);

typedef void lw_run_fn(const lw_layer_plan *common);

/* Writes the constants of all channels into a prepared command, whose weights are packed and whose values are
 * all checked. It may give the plan a quicker driver. */
typedef const lw_channel_params *lw_keep_fn(lw_layer_plan *common, uint8_t *memory);

/* What a driver appends to packed weights. */
typedef struct lw_appendix_writer {
    int64_t (*bytes)(const lw_layer *layer); /* With its header; 0 for none. */
    void (*write)(const lw_layer *layer, const lw_packed_layout *layout, uint8_t *packed);
} lw_appendix_writer;

/* A row of the table in choose.c. */
typedef struct lw_driver {
    lw_applies_fn *applies;
    lw_offer_fn *offer; /* NULL for a driver that has no rival. */
    lw_plan_fn *plan;
    lw_run_fn *run;
    lw_keep_fn *keep;
    const lw_appendix_writer *appendix;
    /* Only in a driver that `keep` gave a layer which is one call of its kernel. It changes nothing in the
     * plan, whose pointers to the layer and the call are stale. */
    void (*call_once)(const lw_call *call, const lw_layer *layer, const lw_layer_plan *common,
                      const uint8_t *input, uint8_t *output, uint8_t *scratch);
    bool across_groups; /* A vector holds several groups, so it is not asked about a layer with one. */
    bool last_resort;   /* If not even its smallest blocks fit the budget, the layer is refused. */
} lw_driver;

lw_applies_fn lw_sliding_applies, lw_depthwise_applies, lw_clipped_applies, lw_winograd_applies,
    lw_depthwise_in_place_applies;
lw_offer_fn lw_offer_sliding, lw_offer_depthwise, lw_offer_matmul, lw_offer_clipped, lw_offer_winograd,
    lw_offer_depthwise_in_place, lw_offer_matmul_in_place;
lw_plan_fn lw_plan_sliding, lw_plan_depthwise, lw_plan_matmul, lw_plan_clipped, lw_plan_winograd,
    lw_plan_transposed, lw_plan_depthwise_in_place, lw_plan_matmul_in_place;
lw_run_fn lw_run_sliding, lw_run_depthwise, lw_run_matmul, lw_run_winograd, lw_run_transposed,
    lw_run_depthwise_in_place;
lw_keep_fn lw_keep_sliding, lw_keep_depthwise, lw_keep_matmul;
extern const lw_appendix_writer lw_clipped_appendix;

/* A prepared GEMM of one row and a few columns keeps those without their panel's padding, after the channels'
 * constants. The first gives their bytes, or 0 for any other layer. */
size_t lw_thin_columns_bytes(const lw_layer *layer);
void lw_keep_thin_columns(lw_layer_plan *common, const lw_channel_params *columns, uint8_t *memory);

/* Plans the layer with the cheapest driver that fits the budget. If none does, the plan still says how the
 * weights are to lie, and what its smallest blocks take. */
bool lw_choose_driver(const lw_layer *layer, lw_driver_plan *plan);

/* A depthwise kernel's row has its rate for one channel to a group, which uses about two taps of a lane.
 * Wider groups fill the lanes. */
static inline unsigned lw_depthwise_rate(const lw_layer *layer, unsigned macs_per_ns, unsigned lane_taps) {
    return lane_taps > 2 && layer->group_channels > 1 ? macs_per_ns * lane_taps / 2 : macs_per_ns;
}

/* One thread needs no division to find this out. */
static inline size_t lw_tasks_for(const lw_layer *layer, int64_t macs, int64_t macs_per_ns) {
    return layer->call->context.threads == 1 ? 1 : lw_task_count(layer->call, macs / macs_per_ns);
}

/* In firmware, the scratch after a driver's own, in which the layer and its plan lie while they run. */
#define LW_MOVED_PLAN_BYTES lw_align(sizeof(lw_layer) + sizeof(lw_driver_plan), LW_SCRATCH_ALIGN)

/* lw_pack_weights, and how many bytes it writes. */
int64_t lw_packed_size(const lw_layer_plan *plan);
lw_status lw_pack_panels(const lw_layer_plan *plan);

#endif
