/* The loops of lw_gemm_kernel.multiply at any vector length, which is read anew in every call. A tile is up
 * to 6 rows by 4 vectors of sums. A kernel defines K_GROUP before including this, and add_products after. */
#include "kernels/gemm.h"
#include "kernels/sve/sink.h"

enum { TILE_ROWS = LW_PAIRED_TILE_ROWS, TILE_VECTORS = 4, GROUP_BYTES = 16 * K_GROUP };

/* The constants that a tile is specialised for. */
typedef struct tile_form {
    int rows, vectors;
    bool gathers; /* A vector of weights may span panels. */
} tile_form;

typedef svint32_t *const tile_sums[TILE_VECTORS][TILE_ROWS];

/* Adds the products to sums that hold their offsets. */
LW_INLINE void add_products(const lw_gemm_job *job, size_t first_row, size_t column, tile_sums sums,
                            tile_form form);

/* Where a column's weights start in the panels. One that does not exist gets those of column 0. */
LW_INLINE const int8_t *weights_of(const lw_gemm_job *job, size_t column) {
    const size_t existing = column < job->columns ? column : 0;
    return (const int8_t *)job->panels + existing / 16 * job->panel_bytes + existing % 16 * K_GROUP;
}

/* The same for each lane of 32 bits, as bytes from `panels`. A job has at most 512 columns of 2^23 k. */
LW_INLINE svuint32_t weight_offsets(const lw_gemm_job *job, size_t column) {
    const svbool_t exists = lw_columns_before(column, job->columns);
    const svuint32_t columns = svindex_u32((uint32_t)column, 1);
    return svmla_n_u32_z(exists, svmul_n_u32_x(exists, svand_n_u32_x(exists, columns, 15), K_GROUP),
                         svlsr_n_u32_x(exists, columns, 4), (uint32_t)job->panel_bytes);
}

LW_INLINE void multiply_tile(const lw_gemm_job *job, size_t first_row, size_t column, tile_form form) {
    svint32_t a0, a1, a2, a3, a4, a5, b0, b1, b2, b3, b4, b5, c0, c1, c2, c3, c4, c5, d0, d1, d2, d3, d4, d5;
    tile_sums sums = {{&a0, &a1, &a2, &a3, &a4, &a5},
                      {&b0, &b1, &b2, &b3, &b4, &b5},
                      {&c0, &c1, &c2, &c3, &c4, &c5},
                      {&d0, &d1, &d2, &d3, &d4, &d5}};
    LW_UNROLL
    for (int v = 0; v < form.vectors; v++) {
        const size_t first = column + (size_t)v * svcntw();
        const svint32_t offsets =
            svld1_s32(lw_columns_before(first, job->columns), job->sink.offsets + first);
        LW_UNROLL
        for (int row = 0; row < TILE_ROWS; row++)
            *sums[v][row] = offsets;
    }
    add_products(job, first_row, column, sums, form);
    const lw_sve_outlet outlet = lw_open_sve_outlet(&job->sink);
    uint8_t *out = job->sink.data + (ptrdiff_t)first_row * job->sink.stride;
    LW_UNROLL
    for (int v = 0; v < form.vectors; v++) {
        const size_t first = column + (size_t)v * svcntw();
        lw_store_sve_rows(&outlet, out, first, lw_columns_before(first, job->columns), sums[v], form.rows);
    }
}

/* Returns the row after the tile, or `row` if too few are left. */
LW_INLINE size_t try_tile(const lw_gemm_job *job, size_t row, size_t column, tile_form form) {
    if (row + (size_t)form.rows > job->rows)
        return row;
    multiply_tile(job, row, column, form);
    return row + (size_t)form.rows;
}

/* Returns the column after the strip. */
LW_INLINE size_t multiply_strip(const lw_gemm_job *job, size_t column, int vectors, bool gathers) {
    size_t row = 0;
    for (; row + TILE_ROWS <= job->rows; row += TILE_ROWS)
        multiply_tile(job, row, column, (tile_form){TILE_ROWS, vectors, gathers});
    row = try_tile(job, row, column, (tile_form){4, vectors, gathers});
    row = try_tile(job, row, column, (tile_form){2, vectors, gathers});
    try_tile(job, row, column, (tile_form){1, vectors, gathers});
    return column + (size_t)vectors * svcntw();
}

/* Clang takes every vector length for a power of two, which 48 bytes is not. */
static bool vectors_span_panels(void) {
    size_t bytes = svcntb();
    __asm__("" : "+r"(bytes));
    return GROUP_BYTES % bytes != 0;
}

static void multiply(const lw_gemm_job *job) {
    const size_t lanes = svcntw();
    const bool gathers = vectors_span_panels();
    for (size_t column = 0; column < job->columns;) {
        const size_t left = job->columns - column;
        if (gathers)
            column = multiply_strip(job, column, 2, true);
        else if (left > 3 * lanes)
            column = multiply_strip(job, column, 4, false);
        else if (left > lanes)
            column = multiply_strip(job, column, 2, false);
        else
            column = multiply_strip(job, column, 1, false);
    }
}
