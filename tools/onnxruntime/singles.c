/* A QDQ pattern still runs as one step, in its operator's kernel. The nodes around that pass the 8-bit values
 * on, at the start of their float tensors. */
#include "singles.h"

#include <stdlib.h>
#include <string.h>

typedef enum role {
    OPERATOR,
    PASS_ON,
    CONSTANT, /* A DequantizeLinear whose input the operator holds already. */
    /* The Mul after a MatMulInteger and its Cast, with the sums as its first or second input. If it were ONNX
     * Runtime's, the three would become one node that can saturate. */
    RESCALE_FIRST,
    RESCALE_SECOND
} role;

typedef struct ep_single {
    OrtKernelImpl kernel; /* First, so that ONNX Runtime's pointer is this one's. */
    char *name;           /* Of the node's first output. */
    role role;
    ep_group *group; /* An operator's. */
    bool created;
} ep_single;

/* clang-format off */
static const char *const operators[] = {
    "QLinearConv", "ConvInteger", "QLinearMatMul", "MatMulInteger", "QGemm", "MatMulIntegerToFloat",
    "DynamicQuantizeMatMul", "QLinearAdd", "QLinearMul", "QLinearConcat", "QLinearSigmoid", "QLinearLeakyRelu",
    "QLinearSoftmax", "QLinearAveragePool", "QLinearGlobalAveragePool", "NhwcMaxPool", "Conv", "ConvTranspose",
    "MatMul", "Gemm", "Add", "Mul", "MaxPool", "AveragePool", "GlobalAveragePool", NULL};
/* clang-format on */
static const char *const bystanders[] = {"DequantizeLinear", "QuantizeLinear", "Relu", "Clip", NULL};
static const char *const float_products[] = {"Conv", "MatMul", "Gemm", NULL};
static const char *const integer_sums[] = {"MatMulInteger", "ConvInteger", NULL};

typedef struct tensor {
    const int64_t *sizes;
    size_t rank, bytes;
    const void *data;
} tensor;

static OrtStatus *read_input(OrtKernelContext *context, size_t index, tensor *input) {
    const OrtValue *value = NULL;
    ONNXTensorElementDataType type = ONNX_TENSOR_ELEMENT_DATA_TYPE_UNDEFINED;
    EP_TRY(ort->KernelContext_GetInput(context, index, &value));
    EP_TRY(ort->GetTensorElementTypeAndShapeDataReference(value, &type, &input->sizes, &input->rank));
    EP_TRY(ort->GetTensorSizeInBytes(value, &input->bytes));
    return ort->GetTensorData(value, &input->data);
}

static OrtStatus *pass_on(OrtKernelContext *context, bool copies) {
    tensor input;
    OrtValue *output = NULL;
    void *data = NULL;
    size_t bytes = 0;
    EP_TRY(read_input(context, 0, &input));
    EP_TRY(ort->KernelContext_GetOutput(context, 0, input.sizes, input.rank, &output));
    EP_TRY(ort->GetTensorSizeInBytes(output, &bytes));
    EP_TRY(ort->GetTensorMutableData(output, &data));
    if (copies && bytes)
        memmove(data, input.data, bytes < input.bytes ? bytes : input.bytes);
    return NULL;
}

/* The pattern has one factor, or one for each column. */
static OrtStatus *rescale(OrtKernelContext *context, bool sums_second) {
    tensor sums, factors;
    EP_TRY(read_input(context, sums_second, &sums));
    EP_TRY(read_input(context, !sums_second, &factors));
    const size_t rank = sums.rank > factors.rank ? sums.rank : factors.rank;
    const size_t count = sums.bytes / sizeof(float), columns = factors.bytes / sizeof(float);
    if (rank > EP_MAX_RANK || (columns != 1 && (!sums.rank || (size_t)sums.sizes[sums.rank - 1] != columns)))
        return ep_fail(ORT_INVALID_ARGUMENT, "a product's %zu scales do not suit its columns", columns);
    int64_t sizes[EP_MAX_RANK];
    for (size_t i = 0; i < rank; i++)
        sizes[i] = i < rank - sums.rank ? 1 : sums.sizes[i - (rank - sums.rank)];
    OrtValue *output = NULL;
    void *data = NULL;
    EP_TRY(ort->KernelContext_GetOutput(context, 0, sizes, rank, &output));
    EP_TRY(ort->GetTensorMutableData(output, &data));
    const float *x = sums.data, *factor = factors.data;
    float *y = data;
    for (size_t i = 0; columns == 1 && i < count; i++)
        y[i] = x[i] * *factor;
    for (size_t row = 0; columns > 1 && row < count; row += columns)
        for (size_t i = 0; i < columns; i++)
            y[row + i] = x[row + i] * factor[i];
    return NULL;
}

static OrtStatus *compute(OrtKernelImpl *kernel, OrtKernelContext *context) {
    const ep_single *self = (const ep_single *)kernel;
    if (self->role == OPERATOR)
        return ep_run(self->group, context);
    return self->role >= RESCALE_FIRST ? rescale(context, self->role == RESCALE_SECOND)
                                       : pass_on(context, self->role == PASS_ON);
}

/* The provider frees its kernels. */
static void release_kernel(OrtKernelImpl *kernel) {
    (void)kernel;
}

static int compare_singles(const void *first, const void *second) {
    return strcmp(((const ep_single *)first)->name, ((const ep_single *)second)->name);
}

static OrtStatus *create_kernel(void *state, const OrtKernelInfo *info, OrtKernelImpl **kernel) {
    ep_singles *singles = state;
    size_t bytes = 0;
    EP_TRY(ort->KernelInfo_GetOutputName(info, 0, NULL, &bytes));
    const ep_single wanted = {.name = malloc(bytes)};
    OrtStatus *status =
        wanted.name ? ort->KernelInfo_GetOutputName(info, 0, wanted.name, &bytes) : ep_no_memory();
    ep_single *found = status || !singles->count
                           ? NULL
                           : bsearch(&wanted, singles->at, singles->count, sizeof wanted, compare_singles);
    if (found) {
        singles->created += !found->created;
        found->created = true;
        *kernel = &found->kernel;
    } else if (!status) {
        status = ep_fail(ORT_EP_FAIL, "the node that makes %s was not claimed", wanted.name);
    }
    free(wanted.name);
    return status;
}

OrtStatus *ep_check_singles(const ep_singles *singles) {
    for (size_t i = 0; singles->created < singles->count && i < singles->count; i++)
        if (!singles->at[i].created)
            return ep_fail(ORT_EP_FAIL, "ONNX Runtime replaced the node that makes %s after it was claimed",
                           singles->at[i].name);
    return NULL;
}

static OrtStatus *define_kernel(OrtKernelDefBuilder *builder, const char *op, const char *domain,
                                OrtKernelDef **definition) {
    enum { ANY_LATER_VERSION = 1 << 16 }; /* With INT_MAX, it would serve the first version alone. */
    const OrtEpApi *api = ort->GetEpApi();
    EP_TRY(api->KernelDefBuilder_SetOperatorType(builder, op));
    EP_TRY(api->KernelDefBuilder_SetDomain(builder, domain));
    EP_TRY(api->KernelDefBuilder_SetSinceVersion(builder, 1, ANY_LATER_VERSION));
    EP_TRY(api->KernelDefBuilder_SetExecutionProvider(builder, EP_NAME));
    return api->KernelDefBuilder_Build(builder, definition);
}

static OrtStatus *register_kernels(ep_singles *singles, const char *const *ops, const char *domain) {
    const OrtEpApi *api = ort->GetEpApi();
    OrtStatus *status = NULL;
    for (; *ops && !status; ops++) {
        OrtKernelDefBuilder *builder = NULL;
        OrtKernelDef *definition = NULL;
        EP_TRY(api->CreateKernelDefBuilder(&builder));
        status = define_kernel(builder, *ops, domain, &definition);
        if (!status)
            status = api->KernelRegistry_AddKernel(singles->registry, definition, create_kernel, singles);
        api->ReleaseKernelDef(definition);
        api->ReleaseKernelDefBuilder(builder);
    }
    return status;
}

OrtStatus *ep_register_singles(ep_singles *singles) {
    EP_TRY(ort->GetEpApi()->CreateKernelRegistry(&singles->registry));
    for (int i = 0; i < 4; i++)
        EP_TRY(register_kernels(singles, i % 2 ? bystanders : operators, i / 2 ? "com.microsoft" : ""));
    return NULL;
}

static void forget_singles(ep_singles *singles) {
    for (size_t i = 0; i < singles->count; i++) {
        free(singles->at[i].name);
        ep_free_group(singles->at[i].group);
    }
    singles->count = singles->finished = 0;
}

void ep_free_singles(ep_singles *singles) {
    forget_singles(singles);
    free(singles->at);
    ort->GetEpApi()->ReleaseKernelRegistry(singles->registry);
}

/* ONNX Runtime may ask before it inlines functions, and then drop the answer; or ask again afterwards. */
bool ep_begin_singles(ep_singles *singles, ep_graph *graph) {
    bool kept = false;
    for (ep_node *node = graph->nodes; node < graph->nodes + graph->node_count; node++)
        if (node->is_ours) {
            node->op = "";
            kept = true;
        }
    if (!kept)
        forget_singles(singles);
    /* With this option, it removes QuantizeLinear nodes whoever has them. */
    char text[2] = "";
    size_t bytes = sizeof text;
    ep_succeeds(ort->GetSessionConfigEntry(graph->options, "session.enable_quant_qdq_cleanup", text, &bytes));
    return *text != '1';
}

static ep_node *find_among(const ep_graph *graph, ep_pattern pattern, const char *const *ops) {
    for (size_t i = 0; i < pattern.count; i++)
        if (ep_is_among(&graph->nodes[pattern.nodes[i]], ops))
            return &graph->nodes[pattern.nodes[i]];
    return NULL;
}

/* Whether a node of the operator's pattern reads nothing but constants after its first input. */
static bool can_pass_on(ep_graph *graph, const ep_node *node, const ep_node *head) {
    if (!node || node->unit != head->unit)
        return false;
    for (int i = 1; i < node->input_count; i++)
        if (node->inputs[i] != NONE && !ep_constant(graph, node->inputs[i]))
            return false;
    return true;
}

/* The operator, if the pattern's other nodes can all pass its values on. */
static const ep_node *find_operator(ep_graph *graph, ep_pattern pattern) {
    const ep_node *head = find_among(graph, pattern, operators);
    size_t count = 1;
    for (int i = 0; head && i < head->input_count; i++)
        count += can_pass_on(graph, ep_producer(graph, head->inputs[i], "DequantizeLinear"), head) &&
                 graph->values[head->inputs[i]].readers == 1 &&
                 graph->values[head->inputs[i]].dtype == LW_FP32;
    const ep_node *last = head;
    for (const char *const *op = (const char *const[]){"Relu", "Clip", "QuantizeLinear", NULL}; head && *op;
         op++) {
        const ep_node *next = ep_only_reader(graph, ep_output(last, 0), *op);
        if (can_pass_on(graph, next, head)) {
            last = next;
            count++;
        }
    }
    return count == pattern.count ? head : NULL;
}

/* No single kernel runs a layer whose input is not quantized. It is left to ONNX Runtime. */
static bool is_float_layer(const ep_graph *graph, ep_pattern pattern) {
    const ep_node *layer = find_among(graph, pattern, float_products);
    const ep_node *before = layer ? ep_producer(graph, ep_input(layer, 0), "DequantizeLinear") : NULL;
    return layer && (!before || before->unit != layer->unit);
}

bool ep_can_take_apart(ep_graph *graph, ep_pattern pattern) {
    const ep_node *first = &graph->nodes[*pattern.nodes];
    if (is_float_layer(graph, pattern))
        return true;
    /* Scales that only a run knows could be ones that ONNX Runtime's own kernels get wrong or refuse. */
    for (size_t i = 0; i < pattern.count; i++) {
        const ep_node *node = &graph->nodes[pattern.nodes[i]];
        if (ep_is_among(node, bystanders) && !can_pass_on(graph, node, node))
            return false;
    }
    if (pattern.count == 1)
        return !first->prevents_fusion && strcmp(first->op, "QAttention") != 0 &&
               (strcmp(first->op, "MatMulInteger") != 0 ||
                !ep_only_reader(graph, ep_output(first, 0), "Cast"));
    return !find_among(graph, pattern, float_products) || find_operator(graph, pattern);
}

static OrtStatus *add_single(ep_singles *singles, const ep_graph *graph, const ep_node *node, role part,
                             OrtEpGraphSupportInfo *support) {
    graph->nodes[node - graph->nodes].is_apart = false;
    if (singles->count == singles->room) {
        ep_single *grown = realloc(singles->at, (2 * singles->room + 1) * sizeof *grown);
        if (!grown)
            return ep_no_memory();
        singles->at = grown;
        singles->room = 2 * singles->room + 1;
    }
    char *name = strdup(graph->values[ep_output(node, 0)].name);
    if (!name)
        return ep_no_memory();
    singles->at[singles->count++] =
        (ep_single){{EP_API_VERSION, .Compute = compute, .Release = release_kernel}, name, .role = part};
    return ort->GetEpApi()->EpGraphSupportInfo_AddSingleNode(support, node->handle);
}

OrtStatus *ep_take_apart(ep_singles *singles, ep_graph *graph, ep_pattern pattern, const ep_session *session,
                         OrtEpGraphSupportInfo *support) {
    for (size_t i = 0; i < pattern.count; i++)
        graph->nodes[pattern.nodes[i]].is_apart = true; /* Until it becomes a single. */
    if (graph->nodes[*pattern.nodes].is_light || is_float_layer(graph, pattern))
        return NULL;
    const ep_node *head = find_among(graph, pattern, integer_sums);
    const int index = head ? (int)(head - graph->nodes) : NONE;
    const ep_node *cast =
        head && pattern.count > 1 ? ep_only_reader(graph, ep_output(head, 0), "Cast") : NULL;
    const ep_node *scaling = cast ? ep_only_reader(graph, ep_output(cast, 0), "Mul") : NULL;
    if (scaling && strcmp(head->op, "MatMulInteger") == 0)
        EP_TRY(add_single(singles, graph, scaling,
                          ep_input(scaling, 0) == ep_output(cast, 0) ? RESCALE_FIRST : RESCALE_SECOND,
                          support));
    if (head)
        pattern = (ep_pattern){&index, 1};
    head = find_operator(graph, pattern);
    const OrtNode **handles = (const OrtNode **)ep_allocate(graph, pattern.count, sizeof(OrtNode *));
    if (!head || !handles)
        return handles ? NULL : ep_no_memory();
    int place = 0;
    for (size_t i = 0; i < pattern.count; i++) {
        const ep_node *node = &graph->nodes[pattern.nodes[i]];
        handles[i] = node->handle;
        if (node == head)
            place = (int)i;
        else
            EP_TRY(add_single(singles, graph, node,
                              ep_constant(graph, ep_input(node, 0)) ? CONSTANT : PASS_ON, support));
    }
    EP_TRY(add_single(singles, graph, head, OPERATOR, support));
    return ep_compile_pattern(handles, pattern.count, place, session, &singles->at[singles->count - 1].group);
}

OrtStatus *ep_finish_singles(ep_singles *singles) {
    ep_group **groups = (ep_group **)calloc(singles->count + 1, sizeof(ep_group *));
    if (!groups)
        return ep_no_memory();
    size_t count = 0;
    for (; singles->finished < singles->count; singles->finished++)
        if (singles->at[singles->finished].group)
            groups[count++] = singles->at[singles->finished].group;
    OrtStatus *status = count ? ep_pack_weights(groups, count, NULL, &groups[0]->packed) : NULL;
    if (count)
        qsort(singles->at, singles->count, sizeof *singles->at, compare_singles);
    free((void *)groups);
    return status;
}
