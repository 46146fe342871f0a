/* Scaled dot-product attention. The rules of command.h hold, and docs/reference/attention.md has the
 * arithmetic. */
#ifndef LANEWISE_ATTENTION_H
#define LANEWISE_ATTENTION_H

#include "command.h"

/* softmax(scale * query * key^T + mask) * value; 6 inputs, 3 outputs.
 *
 * Query, key, value, output and caches are FP32, FP16 or BF16, in any mix. Their axes are always listed as
 * [batch, heads, sequence, size], and strides give the order in memory. The key heads divide the heads:
 * each serves a run of consecutive heads.
 *
 * Query i stands at position past + i. Without caches, the keys are `key`, from position 0. With caches,
 * `key` and `value` are first stored there from position `past` on, and the keys are all that the caches
 * then hold up to the last one stored. Nothing else in a cache is written, not even padding.
 *
 * A key that a query does not see has no effect on it, whatever the key and its value hold. A query that
 * sees no key gives zeros. */
typedef struct lw_attention_command {
    lw_header header;
    lw_tensor query; /* [batch, heads, queries, size] */
    lw_tensor key;   /* [batch, key heads, keys, size] */
    lw_tensor value; /* [batch, key heads, keys, value size] */
    /* Optional. Its axes line up with the last of [batch, heads, queries, positions], and a size of 1
     * broadcasts. A float is added to the score, and -infinity hides the key; so does an 8-bit 0. With
     * caches, the last axis need only cover the positions in use. */
    lw_tensor mask;
    /* Both optional: INT32 or INT64, [batch], or one element for all. */
    lw_tensor past_lengths; /* `past` for each batch entry. */
    lw_tensor key_lengths;  /* Keys from this position on are padding, and are not read. */
    lw_tensor output;       /* [batch, heads, queries, value size] */
    lw_tensor key_cache;    /* Optional, both or neither: [batch, key heads, capacity, size] */
    lw_tensor value_cache;  /* [batch, key heads, capacity, value size] */
    float scale;            /* Finite; 0 means 1 / sqrt(size). */
    uint32_t causal;        /* 1: a query sees no key past its own position. */
    uint32_t window;        /* Not 0: a query sees only keys less than this far from its own position. */
    uint32_t past_length;   /* `past`, if past_lengths is absent; otherwise 0. */
} lw_attention_command;

/* A command in which every query sees every key, with no caches. */
LW_API lw_attention_command lw_make_attention(const lw_tensor *query, const lw_tensor *key,
                                              const lw_tensor *value, const lw_tensor *output);

#endif
