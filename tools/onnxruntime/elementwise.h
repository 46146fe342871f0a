/* A step of arithmetic, element by element, on any dtypes that formulas.h has. It holds a chain of nodes. */
#ifndef LANEWISE_ONNXRUNTIME_ELEMENTWISE_H
#define LANEWISE_ONNXRUNTIME_ELEMENTWISE_H

#include "loops.h"
#include "step_type.h"

enum { EP_MOST_TERMS = 16, EP_MOST_CHAIN_INPUTS = EP_MOST_VIEWS - 1, EP_MOST_TERM_INPUTS = 3 };

/* One node. Its inputs are the step's, or the results of earlier terms. */
typedef struct ep_term {
    ep_formula_use formula;
    int inputs[EP_MOST_TERM_INPUTS], result; /* Values. */
    struct ep_term *next;
} ep_term;

/* Its detail is the first term, and its `parts` their number. The last one makes its only result. */
extern const ep_step_type ep_elementwise;

/* Joins each such step to the one that alone reads its result. */
OrtStatus *ep_join_chains(ep_graph *graph, ep_steps *steps);

#endif
