/* ONNX's operators that work element by element. Each has the same bits on every CPU. */
#ifndef LANEWISE_ONNXRUNTIME_FORMULAS_H
#define LANEWISE_ONNXRUNTIME_FORMULAS_H

#include "graph.h"

/* For a loop that gains from wider vectors. All versions give the same bits. */
#if defined(__x86_64__) && defined(__GLIBC__)
#define EP_WIDE __attribute__((target_clones("avx2", "default")))
#define EP_WIDEST __attribute__((target_clones("avx512f", "avx2", "default")))
#else
#define EP_WIDE
#define EP_WIDEST
#endif

enum { EP_MOST_OPERANDS = 5 };

/* An operator on one dtype, with its attributes. A Clip's bounds are alpha and beta. */
typedef struct ep_formula_use {
    /* `out` is none of the inputs. It fails on an integer division by 0, or if the library lacks the
     * function. */
    bool (*apply)(const void *const *in, float alpha, float beta, void *out, int count);
    int inputs;
    float alpha, beta;
} ep_formula_use;

/* `dtype` is that of the last input, and `result` that of the result. The attributes get their defaults. */
bool ep_find_formula(const char *op, uint32_t dtype, uint32_t result, ep_formula_use *use);

/* A formula from floats to floats, with the attributes of a node. */
bool ep_read_formula(ep_graph *graph, const ep_node *node, const char *op, ep_formula_use *use);

#endif
