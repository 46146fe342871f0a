/* Functions, softmax, norms, rotary embedding and the gate, on the shapes of models of 135M to 8B parameters.
 */
#include "bench/harness/peers.h"

#include <stdio.h>

typedef struct shape {
    int64_t rows, columns;
} shape;

enum { NAME_BYTES = 96 };

static bool wanted(char item[NAME_BYTES], const char *family, const char *name, shape size, size_t index) {
    snprintf(item, NAME_BYTES, "transformers/%s/%s/%lldx%lld", family, name, (long long)size.rows,
             (long long)size.columns);
    return !(bench_options.brief && index) && bench_wanted(item);
}

/* `tensors` counts those of the full size that the command reads or writes. */
static void add(const char *item, const void *command, size_t command_bytes, shape size, int tensors,
                const bench_graph *graph) {
    bench_case test = bench_command(command, command_bytes, bench_options.threads);
    test.bytes = (double)(4 * size.rows * size.columns * tensors);
    bench_add_beside_graph(item, &test, graph);
}

static const shape mlp_shapes[] = {{1, 1536}, {1, 14336}, {32, 1536}, {128, 8192}};

static void add_functions(void) {
    static const struct {
        const char *family, *name, *nodes;
        uint32_t function;
    } functions[] = {
        {"functions", "exp", "y = Exp(x)", LW_FUNCTION_EXP},
        {"functions", "sigmoid", "y = Sigmoid(x)", LW_FUNCTION_SIGMOID},
        {"functions", "tanh", "y = Tanh(x)", LW_FUNCTION_TANH},
        {"functions", "erf", "y = Erf(x)", LW_FUNCTION_ERF},
        {"functions", "silu", "y = com.microsoft.QuickGelu<alpha = 1.0>(x)", LW_FUNCTION_SILU},
        {"functions", "gelu", "y = Gelu(x)", LW_FUNCTION_GELU},
        {"functions", "gelu-tanh", "y = com.microsoft.FastGelu(x)", LW_FUNCTION_GELU_TANH},
        {"sleef", "sin", "y = Sin(x)", LW_FUNCTION_SIN},
        {"sleef", "cos", "y = Cos(x)", LW_FUNCTION_COS},
        {"sleef", "log", "y = Log(x)", LW_FUNCTION_LOG},
    };
    char item[NAME_BYTES];
    for (size_t f = 0; f < BENCH_COUNT(functions); f++) {
        for (size_t i = 0; i < BENCH_COUNT(mlp_shapes); i++) {
            const shape size = mlp_shapes[i];
            if (!wanted(item, functions[f].family, functions[f].name, size, i))
                continue;
            const lw_tensor x = BENCH_FLOATS(size.rows, size.columns),
                            y = BENCH_FLOATS(size.rows, size.columns);
            float *values = bench_data(&x);
            for (int64_t at = 0; functions[f].function == LW_FUNCTION_LOG && at < size.rows * size.columns;
                 at++)
                values[at] = values[at] * values[at] + 0.01F;
            const lw_activation_command command = lw_make_activation(functions[f].function, &x, NULL, &y);
            if (lw_query(NULL, &command, sizeof command, NULL, NULL) != LW_UNSUPPORTED)
                add(item, &command, sizeof command, size, 2,
                    &(bench_graph){
                        .nodes = functions[f].nodes, .inputs = {{"x", &x}}, .outputs = {{"y", &y}}});
        }
    }
}

static void add_gates(void) {
    char item[NAME_BYTES];
    for (size_t i = 0; i < BENCH_COUNT(mlp_shapes); i++) {
        const shape size = mlp_shapes[i];
        if (!wanted(item, "gated", "silu", size, i))
            continue;
        const lw_tensor x = BENCH_FLOATS(size.rows, size.columns), up = BENCH_FLOATS(size.rows, size.columns);
        const lw_tensor y = BENCH_FLOATS(size.rows, size.columns);
        const lw_gated_command command = lw_make_gated(LW_FUNCTION_SILU, &x, &up, &y);
        add(item, &command, sizeof command, size, 3,
            &(bench_graph){.nodes = "t = com.microsoft.QuickGelu<alpha = 1.0>(x) y = Mul(t, up)",
                           .inputs = {{"x", &x}, {"up", &up}},
                           .outputs = {{"y", &y}}});
    }
}

/* Attention scores of one token and of a prompt, and logits. */
static void add_softmaxes(void) {
    static const shape shapes[] = {{9, 200},    {32, 2048}, {384, 32},  {1152, 128},
                                   {2048, 512}, {1, 49152}, {1, 128256}};
    char item[NAME_BYTES];
    for (size_t i = 0; i < BENCH_COUNT(shapes); i++) {
        const shape size = shapes[i];
        if (!wanted(item, "softmax", "fp32", size, i))
            continue;
        const lw_tensor x = BENCH_FLOATS(size.rows, size.columns), y = BENCH_FLOATS(size.rows, size.columns);
        const lw_softmax_command command = lw_make_softmax(&x, &y);
        add(item, &command, sizeof command, size, 2,
            &(bench_graph){.nodes = "y = Softmax(x)", .inputs = {{"x", &x}}, .outputs = {{"y", &y}}});
    }
}

static void add_norm(uint32_t kind, bool skips, shape size, size_t index) {
    static const char *const names[2][2] = {{"rms", "skip-rms"}, {"layer", "skip-layer"}};
    static const char *const nodes[2][2] = {
        {"y = RMSNormalization<epsilon = 1e-5>(x, gain)",
         "y, \"\", \"\", sum = com.microsoft.SkipSimplifiedLayerNormalization<epsilon = 1e-5>(x, skip, "
         "gain)"},
        {"y = LayerNormalization<epsilon = 1e-5>(x, gain, beta)",
         "y, \"\", \"\", sum = com.microsoft.SkipLayerNormalization<epsilon = 1e-5>(x, skip, gain, beta)"}};
    char item[NAME_BYTES];
    if (!wanted(item, "norms", names[kind][skips], size, index))
        return;
    const lw_tensor x = BENCH_FLOATS(1, size.rows, size.columns),
                    y = BENCH_FLOATS(1, size.rows, size.columns);
    const lw_tensor gain = BENCH_FLOATS(size.columns);
    lw_norm_command command = lw_make_norm(kind, &x, &gain, 1e-5F, &y);
    bench_graph graph = {.nodes = nodes[kind][skips],
                         .inputs = {{"x", &x}},
                         .constants = {{"gain", &gain}},
                         .outputs = {{"y", &y}}};
    if (kind == LW_NORM_LAYER) {
        command.beta = BENCH_FLOATS(size.columns);
        graph.constants[1] = (bench_value){"beta", &command.beta};
    }
    if (skips) {
        command.residual = BENCH_FLOATS(1, size.rows, size.columns);
        command.sum = BENCH_FLOATS(1, size.rows, size.columns);
        graph.inputs[1] = (bench_value){"skip", &command.residual};
        graph.outputs[1] = (bench_value){"sum", &command.sum};
    }
    add(item, &command, sizeof command, size, skips ? 4 : 2, &graph);
}

/* The rows are tokens, and the heads of a token lie side by side, as a GEMM leaves them. */
static void add_rotary(uint32_t pairing, int64_t tokens, int64_t heads, int64_t head_size, size_t index) {
    static const char *const nodes[] = {
        "y = com.microsoft.RotaryEmbedding<interleaved = 0>(x, positions, cos, sin)",
        "y = com.microsoft.RotaryEmbedding<interleaved = 1>(x, positions, cos, sin)"};
    const shape size = {tokens, heads * head_size};
    char item[NAME_BYTES];
    if (!wanted(item, "rotary", pairing ? "interleaved" : "halves", size, index))
        return;
    const lw_tensor x = BENCH_FLOATS(1, tokens, size.columns), y = BENCH_FLOATS(1, tokens, size.columns);
    const lw_tensor cos = BENCH_FLOATS(tokens, head_size / 2), sin = BENCH_FLOATS(tokens, head_size / 2);
    int64_t *positions = bench_alloc((size_t)tokens * sizeof *positions);
    for (int64_t token = 0; token < tokens; token++)
        positions[token] = token;
    const int64_t sizes[] = {heads, tokens, head_size}, strides[] = {4 * head_size, 4 * size.columns, 4};
    const lw_tensor input = lw_strided(LW_FP32, bench_data(&x), 3, sizes, strides);
    const lw_tensor output = lw_strided(LW_FP32, bench_data(&y), 3, sizes, strides);
    lw_rotary_command command = lw_make_rotary(pairing, &input, &cos, &sin, &output);
    command.positions = lw_matrix(LW_INT64, positions, 1, tokens);
    add(item, &command, sizeof command, size, 2,
        &(bench_graph){.nodes = nodes[pairing],
                       .inputs = {{"x", &x}, {"positions", &command.positions}},
                       .constants = {{"cos", &cos}, {"sin", &sin}},
                       .outputs = {{"y", &y}}});
}

BENCH_SUITE(transformers, "functions, softmax, norms, rotary embedding and the gate") {
    static const shape norm_shapes[] = {{1, 576}, {1, 4096}, {128, 576}, {128, 4096}, {1024, 128}};
    static const int64_t rotary_shapes[][3] = {{1, 9, 64}, {1, 32, 128}, {128, 9, 64}, {128, 32, 128}};
    add_functions();
    add_gates();
    add_softmaxes();
    for (uint32_t form = 0; form < 4; form++)
        for (size_t i = 0; i < BENCH_COUNT(norm_shapes); i++)
            add_norm(form / 2, form % 2, norm_shapes[i], i);
    for (uint32_t pairing = 0; pairing < 2; pairing++)
        for (size_t i = 0; i < BENCH_COUNT(rotary_shapes); i++)
            add_rotary(pairing, rotary_shapes[i][0], rotary_shapes[i][1], rotary_shapes[i][2], i);
}
