/* Running commands. There is no initialisation and no state: any thread may call at any time. */
#ifndef LANEWISE_EXECUTE_H
#define LANEWISE_EXECUTE_H

#include "tensor.h"

/* Calls task(argument, i) once for each i below count, in any order and on any threads, and returns when
 * all have returned. No task waits for another, so running them one after another is valid. */
typedef void (*lw_task_fn)(void *argument, size_t index);
typedef void (*lw_parallel_for_fn)(void *user, lw_task_fn task, void *argument, size_t count);

/* A window of the bus that commands may address. Later releases grow into the reserved fields. */
typedef struct lw_region {
    uint64_t address;
    uint64_t bytes;
    void *local; /* Where `address` is in this program's memory. */
    uint32_t writable;
    uint32_t reserved0;

    /* Optional hooks for cache maintenance or mapping, called on the caller's thread. `acquire` comes before
     * a call touches a range of the region, maybe more than once but never after the call has written
     * anything, and its result is used instead of `local`; NULL fails the call. Within a call, an address
     * must always give the same pointer. `release` comes once as a call ends, also if it failed or acquired
     * nothing, unless the context or the header was refused. */
    void *(*acquire)(void *user, uint64_t address, uint64_t bytes, int writing);
    void (*release)(void *user);
    void *user;
    uintptr_t reserved1[4];
} lw_region;

/* What it takes to get from one descriptor to another, cheapest first. */
enum {
    LW_STEP_REINTERPRET = 0, /* The same bytes, addressed alike. */
    LW_STEP_VIEW = 1,        /* The same bytes, addressed differently. */
    LW_STEP_PACK = 2,        /* The same values, copied to another layout. */
    LW_STEP_CONVERT = 3,     /* Another dtype or quantization. */
    LW_STEP_TRANSFER = 4     /* Another address space. */
};

/* lw_context.policy: what GEMM and CONV do with an operand that their kernels cannot take as it lies. */
enum {
    LW_POLICY_SILENT = 0, /* Copy it, block by block. */
    LW_POLICY_TRACED = 1, /* Copy it, and tell the context's trace function. */
    LW_POLICY_STRICT = 2  /* Refuse the command. */
};

/* One implicit copy. Valid during the callback; later releases may add fields at the end. */
typedef struct lw_trace_entry {
    const char *operation;       /* "conv" */
    const char *tensor;          /* "weights" */
    const char *reason;          /* "it is not packed" */
    const lw_tensor *descriptor; /* The operand, as the command gave it. */
    uint64_t bytes;              /* The bytes of its elements; each is copied at least once. */
    uint32_t step;               /* LW_STEP_* */
} lw_trace_entry;

/* Zero is every field's default, and a NULL context has all defaults. Start from LW_CONTEXT_INIT. */
typedef struct lw_context {
    /* sizeof(lw_context) as the caller was compiled; fields past it read as zero. With 0, only scratch and
     * scratch_bytes are read. */
    size_t struct_size;

    /* With scratch, nothing is allocated: lw_info.scratch_bytes, at any alignment, is enough, and less is
     * refused. Without, a hosted build allocates for the call. Concurrent calls each need their own. */
    void *scratch;
    size_t scratch_bytes;
    size_t scratch_budget; /* Not zero: choose blocks so that lw_info.scratch_bytes stays within this. */

    /* The name of the highest tier to use. If LANEWISE_ISA is set too, the lower one holds. A tier of
     * another architecture sets no ceiling, and an unknown name fails the call. */
    const char *isa;

    lw_parallel_for_fn parallel_for;
    void *parallel_user;
    uint32_t threads; /* The most tasks that parallel_for is asked for. It never changes a result. */

    uint32_t policy;
    void (*trace)(void *user, const lw_trace_entry *entry); /* Called on the caller's thread. */
    void *trace_user;

    /* With regions, every address in a command is translated, and one outside them is refused. */
    const lw_region *regions;
    size_t region_count;

    /* Not zero: refuse a command whose lw_info.work is greater, with LW_UNSUPPORTED. */
    uint64_t work_limit;
} lw_context;

#define LW_CONTEXT_INIT {sizeof(lw_context), 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0}

/* lw_info.flags */
enum {
    LW_INFO_WEIGHTS_PLAIN = 1,      /* The weights are packed on the way; lw_pack_weights would save that. */
    LW_INFO_WEIGHTS_STALE = 2,      /* They were packed for another kernel; packing them again is faster. */
    LW_INFO_INPUT_CONVERTED = 4,    /* The input's layout goes through the converter. */
    LW_INFO_OUTPUT_CONVERTED = 8,   /* The output's does. */
    LW_INFO_RESIDUAL_CONVERTED = 16 /* A fused residual's does. */
};

typedef struct lw_info {
    uint64_t scratch_bytes; /* For this context's tier, threads and budget; the same once packed. */
    uint64_t packed_bytes;  /* What lw_pack_weights writes; 0 for a command without weights. */
    char kernel[48];        /* The kernel that would run. The name ends in its tier. */
    uint32_t flags;
    uint32_t reserved0;
    /* Multiply-accumulates, or for most other operations the output's elements; docs/reference/abi.md has the
     * rule. It is at most 2^48, and the same on every tier and in every release. */
    uint64_t work;
    uint64_t prepared_bytes; /* What lw_prepare writes. */
    uint32_t reserved[10];
} lw_info;

/* Checks a command, at any alignment, and runs it. The result does not depend on the tier, the threads,
 * or the caller's rounding mode and flush-to-zero setting, which are left as they were. */
LW_API lw_status lw_execute(const lw_context *context, const void *command, size_t command_bytes,
                            lw_error *error);

/* Checks a command and says what it needs. It reads no data but the header of packed weights, so
 * addresses may still be 0; the checks that need them are left to lw_execute. */
LW_API lw_status lw_query(const lw_context *context, const void *command, size_t command_bytes, lw_info *info,
                          lw_error *error);

/* Packs the weights of a GEMM or CONV command, plain or already packed, into lw_info.packed_bytes bytes.
 * It reads no other tensor and needs no scratch; the other sizes are only a hint. The result holds no
 * pointers, scales or bias, and is right at any alignment, on any CPU and in every later release. */
LW_API lw_status lw_pack_weights(const lw_context *context, const void *command, size_t command_bytes,
                                 void *packed, size_t packed_bytes, lw_error *error);

/* Static strings that describe this process. Names in a list are separated by spaces. */
typedef struct lw_machine {
    const char *version; /* The library's, as "major.minor.patch". */
    const char *tier;    /* The best tier under the ceilings. */
    char tiers[128];     /* Every tier that this build and CPU can run, lowest first. */
    char features[256];  /* The CPU's features that matter to the choice. */
    uint32_t reserved[16];
} lw_machine;

LW_API lw_status lw_query_machine(const lw_context *context, lw_machine *machine, lw_error *error);

#endif
