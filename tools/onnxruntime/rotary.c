/* The two operators named RotaryEmbedding. ONNX's may have a row of angles for each token, and no positions.
 */
#include "heads.h"
#include "match.h"

enum { INPUT, COS, SIN, POSITIONS, OUTPUT };

typedef struct attributes {
    int64_t heads, turned; /* Either may be 0: a head is then as large as the tables say, or turned whole. */
    uint32_t pairing;
} attributes;

/* A table as [batch, 1, rows, pairs], whose batch is 1 if there are positions. */
static bool find_table(const ep_tensors *tensors, const ep_step *step, int entry, const ep_heads *input,
                       ep_heads *table) {
    const attributes *given = step->detail;
    const int64_t turned = given->turned ? given->turned : input->sizes[EP_ELEMENT];
    ep_view view = ep_view_of(tensors, step->values.at[entry]);
    if (view.shape.rank != (ep_has_entry(step, POSITIONS) ? 2 : 3))
        return false;
    ep_insert_view_axis(&view, view.shape.rank - 2);
    *table = ep_as_heads(&view);
    const int64_t width = table->sizes[EP_ELEMENT];
    table->sizes[EP_ELEMENT] = turned / 2;
    return turned <= input->sizes[EP_ELEMENT] &&
           (width == turned / 2 || width == input->sizes[EP_ELEMENT] / 2) &&
           (ep_has_entry(step, POSITIONS) || (table->sizes[EP_BATCH] == input->sizes[EP_BATCH] &&
                                              table->sizes[EP_TOKEN] == input->sizes[EP_TOKEN]));
}

/* Turns one batch entry, or with positions all. */
static OrtStatus *turn(const ep_tensors *tensors, const ep_step *step, const lw_instruction_call *call,
                       const ep_heads all[OUTPUT + 1], int64_t entry) {
    const attributes *given = step->detail;
    const int64_t count = ep_has_entry(step, POSITIONS) ? all[INPUT].sizes[EP_BATCH] : 1;
    lw_tensor found[OUTPUT + 1];
    for (int i = INPUT; i <= OUTPUT; i++) {
        const ep_heads part = ep_slice_heads(&all[i], EP_BATCH, entry, count);
        found[i] = i == COS || i == SIN
                       ? lw_strided(LW_FP32, part.data, 2, part.sizes + EP_TOKEN, part.strides + EP_TOKEN)
                       : ep_heads_tensor(&part);
    }
    lw_rotary_command command =
        lw_make_rotary(given->pairing, &found[INPUT], &found[COS], &found[SIN], &found[OUTPUT]);
    command.positions = ep_tensor_at(tensors, step, POSITIONS);
    /* A lone position is that of the first token. */
    if (command.positions.logical.rank == 1 && command.positions.logical.sizes[0] == 1)
        command.positions.logical.rank = 0;
    return ep_execute(step, call, &command, sizeof command);
}

static OrtStatus *run(const ep_tensors *tensors, const ep_step *step, const lw_instruction_call *call) {
    const attributes *given = step->detail;
    const ep_view input = ep_view_of(tensors, step->values.at[INPUT]);
    const ep_view output = ep_view_of(tensors, step->values.at[OUTPUT]);
    const ep_shape *table = ep_shape_at(tensors, step, COS);
    const int64_t pairs = table->rank ? table->sizes[table->rank - 1] : 0;
    const int64_t heads =
        given->heads || !pairs || input.shape.rank != 3 ? given->heads : input.shape.sizes[2] / 2 / pairs;
    ep_heads all[OUTPUT + 1] = {0};
    if (!ep_split_heads(&input, heads, &all[INPUT]) || !ep_split_heads(&output, heads, &all[OUTPUT]))
        return ep_fail(ORT_INVALID_ARGUMENT, "%s: the input's shape does not split into the node's heads",
                       step->name);
    for (int i = COS; i <= SIN; i++)
        if (!find_table(tensors, step, i, &all[INPUT], &all[i]))
            return ep_fail(ORT_INVALID_ARGUMENT, "%s: the shape of %s_cache does not suit the input",
                           step->name, i == COS ? "cos" : "sin");
    for (int64_t entry = 0; entry < all[COS].sizes[EP_BATCH]; entry++)
        EP_TRY(turn(tensors, step, call, all, entry));
    return NULL;
}

static const ep_step_type type = {ep_infer_like_input, .run = run, .runs_on = "the rotary command"};

bool ep_match_rotary(ep_match *match) {
    const ep_node *node = match->node;
    const attributes given = {ep_int(node, "num_heads", 0), ep_int(node, "rotary_embedding_dim", 0),
                              ep_int(node, "interleaved", 0) == 1};
    /* ONNX Runtime's operator has its positions before its tables. */
    const int cos = ep_value_of(match, ep_input(node, 1))->dtype == LW_INT64 ? 2 : 1;
    if (ep_value_of(match, match->y.value)->dtype != LW_FP32 || given.heads < 0 || given.turned < 0 ||
        given.turned % 2)
        return false;
    ep_step *step = ep_add_typed_step(match, &type,
                                      EP_VALUES(ep_input(node, 0), ep_input(node, cos),
                                                ep_input(node, cos + 1), ep_input(node, cos == 1 ? 3 : 1)),
                                      EP_VALUES(match->y.value));
    step->detail = ep_copy(match->graph, &given, sizeof given);
    step->dense_rows = 1 << INPUT | 1 << COS | 1 << SIN | 1 << OUTPUT;
    return step->detail != NULL;
}
