/* An OrtGraph as plain arrays. Nodes and values are known by their indices, and nodes are in an order in
 * which they can run. Handles, and data that was not copied, last only as long as ONNX Runtime's call. */
#ifndef LANEWISE_ONNXRUNTIME_GRAPH_H
#define LANEWISE_ONNXRUNTIME_GRAPH_H

#include "ort.h"

/* Integers of 4 bits, two to a byte. Their dtype is LW_ABSENT, so only block-quantized weights have them. */
enum { EP_UNSIGNED_NIBBLES = 1, EP_SIGNED_NIBBLES };

typedef struct ep_value {
    const OrtValueInfo *handle;
    const char *name;
    uint32_t dtype;
    int producer;        /* A node, or NONE. */
    int readers, reader; /* How many inputs of nodes it is, and the last of those nodes. */
    bool constant;       /* Ask ep_constant first, which may find that it is withheld. */
    bool withheld;       /* An initializer whose data only a run can tell. It stays an input of its group. */
    bool is_input, is_output; /* Of the graph. Only a group knows its inputs. */
    bool is_sizes;            /* Integers that decide a shape, so a binding must know them. */
    bool is_list;             /* The same, and a step asks for them in ep_tensors.contents. */
    bool is_folded;           /* The same, and a binding works them out. The others come from outside. */
    bool is_loose;            /* An input or a result whose shape no binding knows. */
    bool channels_last;       /* In memory, axis 1 is innermost. */
    uint8_t nibbles;          /* 0, or which integers of 4 bits it holds. */
    const void *data;         /* A constant's, once asked for. */
    ep_shape shape;           /* As far as the model declares it. It is long, so it comes last. */
} ep_value;

typedef struct ep_node {
    const OrtNode *handle;
    const char *name;
    const char *op; /* Empty outside the domains of ONNX and ONNX Runtime, or if a third provider has it. */
    int *inputs, *outputs; /* Values, or NONE for optional ones. A subgraph's captures follow the inputs. */
    int input_count, output_count;
    int unit;             /* The last node of the pattern that this one was matched in, or NONE. */
    bool on_cpu;          /* ONNX Runtime's CPU provider has it already. */
    bool is_ours;         /* This provider has it already. */
    bool is_light;        /* So are all the steps of its pattern. */
    bool prevents_fusion; /* It is taken so that ONNX Runtime does not fuse it with a node of its own. */
    bool is_apart;        /* It is matched, but stays with ONNX Runtime since its group is taken apart. */
    bool alone;           /* It is claimed as a group of its own: to be nested, or to fail the session. */
} ep_node;

typedef struct ep_graph {
    ep_node *nodes;
    ep_value *values;
    int node_count, value_count;
    int edge_count; /* Inputs and outputs of all nodes. */
    int *by_name;   /* A hash table of values. */
    size_t by_name_mask;
    OrtSessionOptions *options; /* A copy of the session's, to find the initializers that they replace. */
    OrtValue *stand_in;         /* Any tensor, for that. */
    struct ep_block *blocks, *passing_blocks;
    bool reproducible;  /* As in the session. */
    bool out_of_memory; /* An allocation has failed. */
} ep_graph;

/* What the provider knows of a session. */
typedef struct ep_session {
    OrtSessionOptions *options;
    OrtMemoryInfo *memory;
    struct ep_runs *runs; /* See terminate.h. */
    uint32_t threads;
    bool reproducible; /* Every node whose bits could depend on the CPU is to be taken. */
    bool quantize_by_row;
    struct ep_spare *spare; /* Initializers of the graph that is being compiled. See originals.h. */
    size_t spare_count;
} ep_session;

/* Free the graph even if reading it fails. */
OrtStatus *ep_read_graph(const OrtGraph *source, const ep_session *session, ep_graph *graph);

/* The same for some of a graph's nodes. The last one's result is the output. */
OrtStatus *ep_read_part(const OrtNode *const *nodes, size_t count, const ep_session *session,
                        ep_graph *graph);
void ep_free_graph(ep_graph *graph);

/* Frees what only matching needs. No value may be added, found by name or given to ep_constant afterwards. */
void ep_close_graph(ep_graph *graph);

/* Zeroed memory, or a copy, that is freed with the graph. */
void *ep_allocate(ep_graph *graph, size_t count, size_t size);
void *ep_copy(ep_graph *graph, const void *data, size_t bytes);

/* Zeroed memory that is freed when the graph is closed. */
void *ep_allocate_passing(ep_graph *graph, size_t count, size_t size);

int ep_find_value(const ep_graph *graph, const char *name);

/* A value that passes between the steps of one node. There is room for eight a node and one an edge. */
int ep_add_value(ep_graph *graph, uint32_t dtype, ep_shape shape);

size_t ep_stored_bytes(const ep_value *constant);

/* NULL unless the value of this index is a constant. */
const void *ep_constant(ep_graph *graph, int index);

/* NONE past the last. */
int ep_input(const ep_node *node, int index);
int ep_output(const ep_node *node, int index);

/* The list ends in NULL. */
bool ep_is_among(const ep_node *node, const char *const *ops);

/* The node that makes the value, or the only one that reads it, if that is an `op`. Otherwise NULL. */
ep_node *ep_producer(const ep_graph *graph, int value, const char *op);
ep_node *ep_only_reader(const ep_graph *graph, int value, const char *op);

/* Attributes, or the fallback where the node has none of that name. */
int64_t ep_int(const ep_node *node, const char *name, int64_t fallback);
float ep_float(const ep_node *node, const char *name, float fallback);
bool ep_has(const ep_node *node, const char *name);
bool ep_text_is(const ep_node *node, const char *name, const char *text);

/* Copies an attribute that is a tensor of one element, of so many bytes. */
bool ep_element(const ep_node *node, const char *name, void *element, size_t bytes);

typedef struct ep_list {
    const int64_t *at;
    int count;
} ep_list;

/* The list is empty if the attribute is absent. It fails unless all entries are from `least` to INT32_MAX. */
bool ep_ints(ep_graph *graph, const ep_node *node, const char *name, int64_t least, ep_list *list);

static inline int64_t ep_entry(ep_list list, int index, int64_t fallback) {
    return index < list.count ? list.at[index] : fallback;
}

#endif
