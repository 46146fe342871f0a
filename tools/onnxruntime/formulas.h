/* ONNX's operators on floats that work element by element. */
#ifndef LANEWISE_ONNXRUNTIME_FORMULAS_H
#define LANEWISE_ONNXRUNTIME_FORMULAS_H

#include "graph.h"

/* For a loop that gains from wider vectors. Both versions give the same bits. */
#if defined(__x86_64__) && defined(__GLIBC__)
#define EP_WIDE __attribute__((target_clones("avx2", "default")))
#else
#define EP_WIDE
#endif

enum { EP_MOST_OPERANDS = 5 };

/* A node's operator, with its attributes. A Clip's bounds are alpha and beta. */
typedef struct ep_formula_use {
    /* `out` is none of the inputs. It fails if the library lacks the function. */
    bool (*apply)(const float *const *in, float alpha, float beta, float *out, int count);
    int inputs;
    bool exact; /* It has ONNX Runtime's bits. */
    float alpha, beta;
} ep_formula_use;

bool ep_read_formula(ep_graph *graph, const ep_node *node, const char *op, ep_formula_use *use);

#endif
