/* Questions about descriptors. No data is read, so addresses may be 0. */
#ifndef LANEWISE_FACTS_H
#define LANEWISE_FACTS_H

#include "execute.h"
#include "views.h"

/* lw_tensor_facts.flags */
enum {
    LW_FACT_DENSE = 1,           /* Row-major, without gaps or padding. */
    LW_FACT_ELEMENT_STRIDES = 2, /* Strided, by whole elements: `strides` is set. */
    LW_FACT_PADDED = 4           /* Some stored bytes belong to no element. */
};

typedef struct lw_tensor_facts {
    uint64_t elements;
    uint64_t bytes;               /* From the lowest byte addressed to the highest, padding included. */
    int64_t strides[LW_MAX_RANK]; /* In elements. An axis of size 1 gets the row-major value. */
    uint32_t alignment_floor;     /* What a typed pointer to an element needs. The library needs none. */
    uint32_t flags;
    uint32_t reserved[10];
} lw_tensor_facts;

/* The layout is not held against storage.nbytes, so this tells how much storage a new layout needs. */
LW_API lw_status lw_query_tensor(const lw_tensor *tensor, lw_tensor_facts *facts, lw_error *error);

/* One line for people, such as "int8[H=4, W=4, C=3] dense, scale 0.5, zero point 3, 48 bytes". Its wording
 * may change. A capacity of 1024 is always enough. */
LW_API lw_status lw_format_tensor(const lw_tensor *tensor, char *text, size_t capacity, lw_error *error);

typedef struct lw_step {
    uint64_t bytes_read;    /* Both are 0 for a reinterpretation or a view. */
    uint64_t bytes_written; /* Padding included. */
    uint32_t kind;          /* LW_STEP_*; the dearest that applies. */
    uint32_t reserved[11];
} lw_step;

/* What it takes to have the values of `from` as `to` describes them. A `to` with address 0 has no place
 * yet, and may share the memory of `from`. Arrays of scales count as equal only at the same address. */
LW_API lw_status lw_query_step(const lw_tensor *from, const lw_tensor *to, lw_step *step, lw_error *error);

/* A list of accepted values; an empty one accepts all. */
typedef struct lw_choices {
    const uint32_t *values;
    size_t count;
} lw_choices;

/* What an engine accepts. A field that is zero accepts everything. */
typedef struct lw_constraint {
    lw_choices dtypes;
    lw_choices quant_schemes;
    lw_choices addr_spaces;
    const char *layout;       /* A name for lw_lay_out. SiMa's tiles may have any sizes. */
    const int64_t *sizes;     /* `rank` entries, each a size or LW_ANY_SIZE. */
    uint32_t rank;            /* With `sizes`, 0 asks for a scalar. */
    uint32_t alignment_bytes; /* A power of two that divides the address of element (0, ..., 0). */
    uint64_t reserved[8];
} lw_constraint;

/* The rules of an lw_constraint, as bits. */
enum {
    LW_BROKE_DTYPE = 1,
    LW_BROKE_RANK = 2,
    LW_BROKE_SIZES = 4,
    LW_BROKE_LAYOUT = 8,
    LW_BROKE_ALIGNMENT = 16,
    LW_BROKE_QUANT = 32,
    LW_BROKE_ADDR_SPACE = 64
};

/* Gives LW_UNSUPPORTED if the tensor breaks a rule, and the message explains the first. `broken`, which may
 * be NULL, is part of the report: it gets the LW_BROKE_* bits of all, with LW_OK and LW_UNSUPPORTED. */
LW_API lw_status lw_check_constraint(const lw_tensor *tensor, const lw_constraint *constraint,
                                     uint32_t *broken, lw_error *error);

#endif
