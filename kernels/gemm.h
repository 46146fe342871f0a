/* The kernels behind GEMM, and behind convolution through rows gathered from the image. */
#ifndef LW_KERNELS_GEMM_H
#define LW_KERNELS_GEMM_H

#include "kernels/output.h"

/* Rows of k bytes, each taken as byte ^ flip. Nothing past a row's end may be read. */
typedef struct lw_byte_rows {
    const uint8_t *data;
    ptrdiff_t stride;
    size_t count, k;
    uint8_t flip;
} lw_byte_rows;

/* The runs [first, end) outside which a row is all zeros. */
typedef struct lw_run_range {
    uint16_t first, end;
} lw_run_range;

/* The bytes [from, to) of a row, counted from its start: whole quads of k. Unless `kept` is 0, one more quad
 * follows, which takes the bits of `kept` from the four bytes at `to`, and the others from those at `next`.
 */
typedef struct lw_run {
    uint32_t from, to, kept, next;
} lw_run;

/* Rows that are each several runs. Runs that a range leaves out are all equally long, and have no `kept`. */
typedef struct lw_row_runs {
    const uint32_t *starts;     /* One for each row. */
    const lw_run_range *ranges; /* One for each row. Neither bound ever rises from one row to the next. */
    const lw_run *runs;
    size_t count;
} lw_row_runs;

typedef struct lw_gemm_job {
    const uint8_t *input; /* What pack_rows wrote; or, if the kernel reads rows in place, maybe those. */
    ptrdiff_t input_stride;
    const lw_row_runs *runs; /* Only if the kernel reads runs. Not NULL: these lead through the input. */
    const uint8_t *panels;   /* Unaligned; the layout is in abi/formats/packed.h. */
    size_t panel_bytes;      /* From panel to panel. The job may be a slice of K, and read less of each. */
    size_t rows, columns, k; /* k may be 0. */
    uint8_t *work;           /* Aligned: work_per_k bytes for each k, rounded up to k_align, plus 64. */
    const struct lw_corrections *corrections; /* Only for a kernel of clipped.h. */
    lw_sink sink;
    /* Only if the kernel takes stages. Not NULL: an FP32 stage without row_scales, whose results the raw sink
     * gets, with nothing past the last column; or a fixed-point one, as for lw_sink. */
    const lw_stage *stage;
    /* Likewise. With row_sums, each sum is first less its row's sum times its column's zero point, wrapping.
     */
    const int32_t *row_sums, *weight_zeros;
} lw_gemm_job;

/* How many bytes a job reads of each panel of 16 columns. */
static inline size_t lw_bytes_to_multiply(const lw_gemm_job *job, size_t k_group) {
    return (job->k + k_group - 1) / k_group * k_group * 16;
}

typedef struct lw_gemm_kernel {
    lw_tiers features;
    const char *name;
    uint8_t max_rows;    /* Not 0: a kernel for few rows, picked only up to this many. */
    uint8_t max_columns; /* Not 0: one for narrow layers, picked only up to this many columns. */
    uint8_t tile_rows, tile_columns;
    uint8_t unit_rows; /* Not 0: rows are packed in units of this many, a multiple of tile_rows, and not in
                          tiles. */
    uint8_t panel_columns, k_group;
    bool signed_input; /* It takes the input as int8, not uint8. */
    bool
        rows_in_place; /* Packing only copies, so rows that need no flip and fill their last group skip it. */
    bool reads_runs;   /* It reads rows in place, and takes lw_gemm_job.runs. */
    bool takes_stages;
    /* A packed row takes bytes_per_k for each k, rounded up to k_align (a power of two), plus row_extra.
     * Within a tile of rows, the layout is the kernel's own. */
    uint8_t k_align, bytes_per_k, row_extra;
    uint8_t work_per_k;
    /* Its cost. Readying the weights takes as long as `extra_rows` more rows would, and packing the rows as
     * long as `extra_columns` more columns. */
    uint8_t extra_rows, extra_columns;
    uint16_t macs_per_ns;
    /* `packed` is aligned, starts a tile, and has room for whole tiles. */
    void (*pack_rows)(const lw_byte_rows *rows, uint8_t *packed, size_t stride);
    void (*multiply)(const lw_gemm_job *job);
} lw_gemm_kernel;

/* The cheapest that fits wins, or the earlier of two equals. A tier's first needs the least scratch. */
#define LW_GEMM_KERNELS(ROW)                                                                                 \
    ROW(SVE, lw_gemm_mmla_sve)                                                                               \
    ROW(SVE, lw_gemm_dot_sve)                                                                                \
    ROW(I8MM, lw_gemm_6x16_i8mm)                                                                             \
    ROW(DOTPROD, lw_gemm_6x16_dotprod)                                                                       \
    ROW(NEON, lw_gemm_2x16_neon)                                                                             \
    ROW(AVX512, lw_gemm_6x64_avx512)                                                                         \
    ROW(AVXVNNI, lw_gemm_few_rows_avxvnni)                                                                   \
    ROW(AVXVNNI, lw_gemm_6x16_avxvnni)                                                                       \
    ROW(AVX2, lw_gemm_few_rows_avx2)                                                                         \
    ROW(AVX2, lw_gemm_narrow_avx2)                                                                           \
    ROW(AVX2, lw_gemm_4x16_avx2)                                                                             \
    ROW(HIGHWAY, lw_gemm_4x16_highway)                                                                       \
    ROW(SCALAR, lw_gemm_1x1_scalar)
LW_DECLARE_KERNELS(lw_gemm_kernel, LW_GEMM_KERNELS)

/* These take each column as K bytes in a row, and only raw sinks. Firmware has no others. */
#define LW_IN_PLACE_GEMM_KERNELS(ROW)                                                                        \
    ROW(HELIUM, lw_gemm_2x2_helium)                                                                          \
    ROW(DSP_ALONE, lw_gemm_1x2_dsp)                                                                          \
    ROW(SCALAR, lw_gemm_1x1_scalar)
LW_DECLARE_KERNELS(lw_gemm_kernel, LW_IN_PLACE_GEMM_KERNELS)

/* What the x86 kernels that read rows in place take. */
void lw_copy_rows_avx2(const lw_byte_rows *rows, uint8_t *packed, size_t stride);
#define LW_IN_PLACE_OPERANDS                                                                                 \
    .panel_columns = 16, .k_group = 4, .rows_in_place = true, .reads_runs = true, .k_align = 16,             \
    .bytes_per_k = 1, .pack_rows = lw_copy_rows_avx2

/* What the kernels on sdot and on smmla take. None of it depends on SVE's vector length. */
enum { LW_PAIRED_TILE_ROWS = 6 };
void lw_copy_rows_neon(const lw_byte_rows *shared, uint8_t *packed, size_t stride);
void lw_pair_rows_i8mm(const lw_byte_rows *shared, uint8_t *packed, size_t stride);
#define LW_ARM_OPERANDS .panel_columns = 16, .signed_input = true, .k_align = 16, .bytes_per_k = 1
#define LW_SDOT_OPERANDS LW_ARM_OPERANDS, .k_group = 4, .rows_in_place = true, .pack_rows = lw_copy_rows_neon
#define LW_SMMLA_OPERANDS                                                                                    \
    LW_ARM_OPERANDS, .k_group = 8, .tile_rows = LW_PAIRED_TILE_ROWS, .pack_rows = lw_pair_rows_i8mm

/* Where lw_pair_rows_i8mm starts a row. A tile is [k / 8][6 rows][8]. */
static inline size_t lw_paired_row_offset(size_t row, size_t stride) {
    return (row - row % LW_PAIRED_TILE_ROWS) * stride + row % LW_PAIRED_TILE_ROWS * 8;
}

/* The sum of each row, as unsigned bytes. */
typedef struct lw_row_sums_kernel {
    lw_tier tier;
    void (*sum)(const lw_byte_rows *rows, int32_t *sums);
} lw_row_sums_kernel;

#define LW_ROW_SUMS_KERNELS(ROW)                                                                             \
    ROW(HELIUM, lw_row_sums_helium)                                                                          \
    ROW(DSP_ALONE, lw_row_sums_dsp)                                                                          \
    ROW(NEON, lw_row_sums_neon)                                                                              \
    ROW(AVX2, lw_row_sums_avx2)                                                                              \
    ROW(HIGHWAY, lw_row_sums_highway)                                                                        \
    ROW(SCALAR, lw_row_sums_scalar)
LW_DECLARE_KERNELS(lw_row_sums_kernel, LW_ROW_SUMS_KERNELS)

/* Turns k x columns plain weights, each byte ^ flip, into panels, padding included. */
typedef struct lw_panels_job {
    const uint8_t *weights;
    ptrdiff_t k_stride, column_stride;
    size_t k, columns;
    uint8_t flip;
    size_t panel_columns, k_group;
    uint8_t *panels;
    size_t panel_bytes;
    uint8_t *sums; /* Unaligned int32, for whole panels. Each column's sum is added to its entry. */
} lw_panels_job;

typedef struct lw_panels_kernel {
    lw_tier tier;
    uint8_t panel_columns,
        k_group; /* The format that it writes, from weights with a stride of 1; 0 for any. */
    void (*pack)(const lw_panels_job *job);
} lw_panels_kernel;

#define LW_PANELS_KERNELS(ROW)                                                                               \
    ROW(NEON, lw_panels_16x4_neon)                                                                           \
    ROW(NEON, lw_panels_16x8_neon)                                                                           \
    ROW(AVX2, lw_panels_16x4_avx2)                                                                           \
    ROW(HIGHWAY, lw_panels_16x4_highway)                                                                     \
    ROW(SCALAR, lw_panels_scalar)
LW_DECLARE_KERNELS(lw_panels_kernel, LW_PANELS_KERNELS)

#endif
