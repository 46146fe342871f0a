/* Explains a command block. A new operation is a row in `operations`. */
#include "inspect.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { MAX_BLOCK_BYTES = 1 << 20 };

static const char *round_name(uint32_t mode) {
    static const char *const names[] = {"to even", "toward zero", "to even", "up", "down"};
    if (mode == LW_ROUND_HALF_AWAY)
        return "half away from zero";
    return mode < COUNT_OF(names) ? names[mode] : "unknown";
}

static void print_convert(const void *block) {
    printf("  rounding:     %s\n", round_name(((const lw_convert_command *)block)->round_mode));
}

static void print_list_rounding(const void *block) {
    const lw_detessdequant_command *command = block;
    for (unsigned i = 0; i < command->header.num_outputs && i < LW_MAX_LIST; i++)
        printf("  rounding %u:   %s\n", i, round_name(command->params[i].round_mode));
}

static void print_name(const char *label, uint32_t value, const char *const *names, size_t count) {
    printf("  %-13s %s\n", label, value < count ? names[value] : "unknown");
}

static void print_requant(const lw_requant_params *params) {
    static const char *const modes[] = {"float", "double rounding", "single rounding"};
    print_name("requant:", params->requant, modes, COUNT_OF(modes));
    if (params->activation == LW_ACTIVATION_CLAMP)
        printf("  clamp:        %g to %g\n", (double)params->min, (double)params->max);
}

static void print_gemm(const void *block) {
    const lw_gemm_command *command = block;
    print_requant(&(lw_requant_params){command->requant, command->activation, command->min, command->max});
}

static void print_spatial(const char *label, const uint32_t *values, uint32_t count, uint32_t usual) {
    printf("  %-13s", label);
    for (uint32_t i = 0; i < count && i < LW_MAX_SPATIAL; i++)
        printf("%s %u", i ? "," : "", (unsigned)(values[i] ? values[i] : usual));
    putchar('\n');
}

static void print_conv(const void *block) {
    const lw_conv_command *command = block;
    const uint32_t spatial = command->input.logical.rank - 2;
    print_gemm(block);
    print_spatial("groups:", &command->groups, 1, 1);
    print_spatial("stride:", command->stride, spatial, 1);
    print_spatial("dilation:", command->dilation, spatial, 1);
    print_spatial("pad before:", command->pad_before, spatial, 0);
    print_spatial("pad after:", command->pad_after, spatial, 0);
}

static void print_transposed_conv(const void *block) {
    const lw_transposed_conv_command *command = block;
    print_conv(block);
    print_spatial("output pad:", command->output_padding, command->conv.input.logical.rank - 2, 0);
}

static void print_binary(const void *block) {
    static const char *const names[] = {"add", "multiply"};
    const lw_binary_command *command = block;
    print_name("function:", command->function, names, COUNT_OF(names));
    print_requant(&command->params);
}

static void print_pool(const void *block) {
    static const char *const names[] = {"max", "average", "average with padding"};
    const lw_pool_command *command = block;
    const uint32_t spatial = command->input.logical.rank - 2;
    print_name("function:", command->function, names, COUNT_OF(names));
    print_requant(&command->params);
    print_spatial("window:", command->window, spatial, 0);
    print_spatial("stride:", command->stride, spatial, 1);
    print_spatial("dilation:", command->dilation, spatial, 1);
    print_spatial("pad before:", command->pad_before, spatial, 0);
    print_spatial("pad after:", command->pad_after, spatial, 0);
}

static void print_activation(const void *block) {
    static const char *const names[] = {"table", "sigmoid", "tanh", "SiLU", "GELU", "hard-swish"};
    print_name("function:", ((const lw_activation_command *)block)->function, names, COUNT_OF(names));
}

static void print_softmax(const void *block) {
    const lw_softmax_command *command = block;
    printf("  axis:         %lld\n", -1LL - command->axis_from_last);
    printf("  beta:         %g\n", command->beta == 0 ? 1 : (double)command->beta);
}

static const char *const two_to_one[] = {"a", "b", "output", NULL};
static const char *const with_table[] = {"input", "table", "output", NULL};
#define NAME_OF(names, code) ((code) < COUNT_OF(names) ? (names)[code] : "unknown")

static void print_preproc(const void *block) {
    static const char *const colors[] = {"default", "RGB", "BGR", "GRAY8", "NV12", "I420"};
    static const char *const fits[] = {"stretch", "letterbox", "centre crop"}, *const ways[] = {
                                                                                   "bilinear", "nearest",
                                                                                   "antialiased"};
    static const char *const matrices[] = {"BT.601", "BT.709", "matrix by size"};
    static const char *const ranges[] = {"limited", "full"};
    const lw_preproc_command *command = block;
    for (unsigned i = 0; i < 2; i++)
        if (command->chroma[i].dtype != LW_ABSENT)
            printf("  chroma %u:     %s\n", i, tensor_text(&command->chroma[i]));
    printf("  colour:       %s to %s\n", NAME_OF(colors, command->color_in),
           NAME_OF(colors, command->color_out));
    printf("  resize:       %s, %s\n", NAME_OF(fits, command->fit), NAME_OF(ways, command->interpolation));
    if (command->color_in == LW_COLOR_NV12 || command->color_in == LW_COLOR_I420)
        printf("  YUV:          %s, %s range\n", NAME_OF(matrices, command->yuv_matrix),
               NAME_OF(ranges, command->yuv_range));
    double map[6];
    if (lw_preproc_inverse_map(command, map, NULL) == LW_OK)
        printf("  inverse map:  %g * x %+g, %g * y %+g\n", map[0], map[2], map[4], map[5]);
}

static const char *const one_to_one[] = {"input", "output", NULL};
static const char *const layer[] = {"input", "weights", "bias", "multipliers", "output", NULL};

static const struct operation {
    uint16_t op_type;
    const char *name;
    const char *const *tensors; /* Those that follow the header; NULL for two lists. */
    void (*print_parameters)(const void *block);
} operations[] = {
    {LW_OP_TESS, "TESS", one_to_one, NULL},
    {LW_OP_DETESS, "DETESS", one_to_one, NULL},
    {LW_OP_QUANTIZE, "QUANTIZE", one_to_one, print_convert},
    {LW_OP_DEQUANTIZE, "DEQUANTIZE", one_to_one, print_convert},
    {LW_OP_QUANTTESS, "QUANTTESS", one_to_one, print_convert},
    {LW_OP_DETESSDEQUANT, "DETESSDEQUANT", NULL, print_list_rounding},
    {LW_OP_PREPROC, "PREPROC", one_to_one, print_preproc},
    {LW_OP_CAST, "CAST", one_to_one, print_convert},
    {LW_OP_CONVERT, "CONVERT", one_to_one, print_convert},
    {LW_OP_GEMM, "GEMM", layer, print_gemm},
    {LW_OP_CONV, "CONV", layer, print_conv},
    {LW_OP_TRANSPOSED_CONV, "TRANSPOSED_CONV", layer, print_transposed_conv},
    {LW_OP_BINARY, "BINARY", two_to_one, print_binary},
    {LW_OP_POOL, "POOL", one_to_one, print_pool},
    {LW_OP_ACTIVATION, "ACTIVATION", with_table, print_activation},
    {LW_OP_SOFTMAX, "SOFTMAX", one_to_one, print_softmax},
    {LW_OP_DYNAMIC_QUANTIZE, "DYNAMIC_QUANTIZE", one_to_one, NULL},
};

static const struct operation *find_operation(uint16_t op_type) {
    for (size_t i = 0; i < COUNT_OF(operations); i++)
        if (operations[i].op_type == op_type)
            return &operations[i];
    return NULL;
}

/* A block has no magic number. One of its first two fields may be wrong, and it is still explained. */
bool is_command_block(const input_file *file) {
    lw_header header;
    if (file->bytes < sizeof header || file->bytes > MAX_BLOCK_BYTES)
        return false;
    memcpy(&header, file->data, sizeof header);
    const bool counts_fit = header.num_inputs - 1 < LW_MAX_LIST && header.num_outputs - 1 < LW_MAX_LIST;
    return (header.abi_version == LW_ABI_VERSION) + (find_operation(header.op_type) != NULL) + counts_fit >=
           2;
}

/* The address of packed weights is then dropped, since lw_query would read there. */
static void print_operand(const char *name, lw_tensor *tensor) {
    char label[32];
    snprintf(label, sizeof label, "%s:", name);
    printf("  %-13s %s", label, tensor->dtype == LW_ABSENT ? "absent" : tensor_text(tensor));
    if (tensor->dtype != LW_ABSENT && tensor->storage.addr)
        printf(", at 0x%llx", (unsigned long long)tensor->storage.addr +
                                  (unsigned long long)tensor->storage.storage_offset_bytes);
    putchar('\n');
    if (tensor->physical_kind == LW_OPAQUE)
        tensor->storage.addr = 0;
}

static void print_list(const char *name, lw_tensor_list *list) {
    for (unsigned i = 0; i < list->count && i < LW_MAX_LIST; i++) {
        char label[24];
        snprintf(label, sizeof label, "%s %u", name, i);
        print_operand(label, &list->tensors[i]);
    }
}

static void print_fusion(lw_fusion *fusion) {
    if (fusion->residual.dtype != LW_ABSENT)
        print_operand("residual", &fusion->residual);
    if (fusion->table.dtype != LW_ABSENT)
        print_operand("table", &fusion->table);
}

static void print_block(const struct operation *op, void *block) {
    lw_tensor *tensors = (lw_tensor *)((lw_header *)block + 1);
    for (size_t i = 0; op->tensors && op->tensors[i]; i++)
        print_operand(op->tensors[i], &tensors[i]);
    if (!op->tensors) {
        print_list("input", &((lw_detessdequant_command *)block)->inputs);
        print_list("output", &((lw_detessdequant_command *)block)->outputs);
    }
    if (op->op_type == LW_OP_GEMM)
        print_fusion(&((lw_fused_gemm_command *)block)->fusion);
    if (op->op_type == LW_OP_CONV)
        print_fusion(&((lw_fused_conv_command *)block)->fusion);
    if (op->print_parameters)
        op->print_parameters(block);
}

static void print_needs(const lw_info *info) {
    printf("  kernel:       %s, on this CPU\n", info->kernel);
    printf("  scratch:      %llu bytes\n", (unsigned long long)info->scratch_bytes);
    if (info->flags & LW_INFO_WEIGHTS_PLAIN)
        printf("  note:         the weights are packed on every call; packed ahead they take %llu bytes\n",
               (unsigned long long)info->packed_bytes);
    if (info->flags & LW_INFO_INPUT_CONVERTED)
        puts("  note:         the input goes through the converter");
    if (info->flags & LW_INFO_OUTPUT_CONVERTED)
        puts("  note:         the output goes through the converter");
}

void inspect_command_block(const input_file *file) {
    /* What a short block leaves out reads as zero. */
    lw_header *block = allocate(MAX_BLOCK_BYTES);
    memcpy(block, file->data, file->bytes);
    const struct operation *op = find_operation(block->op_type);
    print_text(file->path);
    printf(": command block of %zu bytes, ABI version %u, operation %u (%s)\n", file->bytes,
           block->abi_version, block->op_type, op ? op->name : "unknown");
    if (op && block->abi_version == LW_ABI_VERSION)
        print_block(op, block);

    /* The addresses belong to another process. With one empty region, the library follows none. */
    const lw_region nowhere = {0};
    const lw_context context = {.struct_size = sizeof context, .regions = &nowhere, .region_count = 1};
    lw_info info;
    lw_error error;
    const lw_status status = lw_query(&context, block, file->bytes, &info, &error);
    free(block);
    check(status, &error, file->path);
    print_needs(&info);
}
