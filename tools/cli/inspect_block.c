/* Explains a command block, field by field, as the library's table of operations describes it. */
#include "inspect.h"

#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { MAX_BLOCK_BYTES = 1 << 20 };

/* A block has no magic number. One of its first two fields may be wrong, and it is still explained. */
bool is_command_block(const input_file *file) {
    lw_header header;
    if (file->bytes < sizeof header || file->bytes > MAX_BLOCK_BYTES)
        return false;
    memcpy(&header, file->data, sizeof header);
    const bool counts_fit = header.num_inputs - 1 < LW_MAX_LIST && header.num_outputs - 1 < LW_MAX_LIST;
    return (header.abi_version == LW_ABI_VERSION) + (lw_find_operation(header.op_type) != NULL) +
               counts_fit >=
           2;
}

static void print_label(const char *name, const char *suffix) {
    char label[48];
    snprintf(label, sizeof label, "%s%s:", name, suffix);
    printf("  %-18s ", label);
}

/* The address of packed weights is then dropped, since lw_query would read there. */
static void print_tensor(lw_tensor *tensor) {
    fputs(tensor->dtype == LW_ABSENT ? "absent" : tensor_text(tensor), stdout);
    if (tensor->dtype != LW_ABSENT && tensor->storage.addr)
        printf(", at 0x%llx", (unsigned long long)tensor->storage.addr +
                                  (unsigned long long)tensor->storage.storage_offset_bytes);
    if (tensor->physical_kind == LW_OPAQUE)
        tensor->storage.addr = 0;
}

static void print_choice(const char *choices, uint32_t value) {
    for (unsigned long number = 0; *choices; number++) {
        const size_t length = strcspn(choices, ",=");
        if (choices[length] == '=')
            number = strtoul(choices + length + 1, NULL, 10);
        if (number == value) {
            printf("%.*s", (int)length, choices);
            return;
        }
        choices += strcspn(choices, ",");
        choices += *choices == ',';
    }
    printf("unknown (%u)", (unsigned)value);
}

static void print_entry(const lw_field *field, void *entry) {
    if (field->type == LW_FIELD_TENSOR) {
        print_tensor(entry);
        return;
    }
    const double value = field->type == LW_FIELD_FLOAT   ? (double)*(float *)entry
                         : field->type == LW_FIELD_INT32 ? (double)*(int32_t *)entry
                         : field->type == LW_FIELD_UINT8 ? (double)*(uint8_t *)entry
                                                         : (double)*(uint32_t *)entry;
    if (field->choices)
        print_choice(field->choices, (uint32_t)value);
    else
        printf(field->type == LW_FIELD_FLOAT ? "%g" : "%.0f",
               value == 0 && (field->flags & LW_FIELD_ZERO_MEANS_ONE) ? 1 : value);
}

static uint32_t entries_in_use(const lw_field *field, const lw_header *block) {
    uint32_t count = field->count;
    if (field->flags & LW_FIELD_LISTED)
        count = field->flags & LW_FIELD_READ ? block->num_inputs : block->num_outputs;
    if (field->flags & LW_FIELD_SPATIAL)
        count = ((const lw_tensor *)(block + 1))->logical.rank - 2;
    return count < field->count ? count : field->count;
}

/* Each tensor has a line of its own, and the entries of a parameter share one. */
static void print_field(const lw_field *field, lw_header *block) {
    const bool is_tensor = field->type == LW_FIELD_TENSOR;
    for (uint32_t i = 0, count = entries_in_use(field, block); i < count; i++) {
        char suffix[16] = "";
        if (is_tensor && field->count > 1)
            snprintf(suffix, sizeof suffix, "[%u]", (unsigned)i);
        if (is_tensor || i == 0)
            print_label(field->name, suffix);
        print_entry(field, (uint8_t *)block + field->offset + (size_t)i * field->stride);
        fputs(is_tensor || i + 1 == count ? "\n" : ", ", stdout);
    }
}

static void print_block(const lw_operation *operation, lw_header *block, size_t bytes) {
    for (uint32_t i = 0; i < operation->field_count; i++) {
        const lw_field *field = &operation->fields[i];
        /* An optional tensor past the block's end starts an extension that the command does not use. */
        if (field->offset >= bytes && (field->flags & LW_FIELD_OPTIONAL))
            break;
        print_field(field, block);
    }
    double map[6];
    if (operation->op_type == LW_OP_PREPROC &&
        lw_preproc_inverse_map((const lw_preproc_command *)block, map, NULL) == LW_OK) {
        print_label("inverse map", "");
        printf("%g * x %+g, %g * y %+g\n", map[0], map[2], map[4], map[5]);
    }
}

static void print_needs(const lw_info *info) {
    printf("  kernel:            %s, on this CPU\n", info->kernel);
    printf("  scratch:           %llu bytes\n", (unsigned long long)info->scratch_bytes);
    if (info->flags & LW_INFO_WEIGHTS_PLAIN)
        printf(
            "  note:              the weights are packed on every call; packed ahead they take %llu bytes\n",
            (unsigned long long)info->packed_bytes);
    if (info->flags & LW_INFO_INPUT_CONVERTED)
        puts("  note:              the input goes through the converter");
    if (info->flags & LW_INFO_OUTPUT_CONVERTED)
        puts("  note:              the output goes through the converter");
}

void inspect_command_block(const input_file *file) {
    /* What a short block leaves out reads as zero. */
    lw_header *block = allocate(MAX_BLOCK_BYTES);
    memcpy(block, file->data, file->bytes);
    const lw_operation *operation = lw_find_operation(block->op_type);
    print_text(file->path);
    printf(": command block of %zu bytes, ABI version %u, operation %u (%s", file->bytes, block->abi_version,
           block->op_type, operation ? "" : "unknown");
    for (const char *letter = operation ? operation->name : ""; *letter; letter++)
        putchar(toupper(*letter));
    puts(")");
    if (operation && block->abi_version == LW_ABI_VERSION)
        print_block(operation, block, file->bytes);

    /* The addresses belong to another process. With one empty region, the library follows none. */
    const lw_region nowhere = {0};
    const lw_context context = {.struct_size = sizeof context, .regions = &nowhere, .region_count = 1};
    lw_info info;
    const lw_status status = lw_query(&context, block, file->bytes, &info, &last_error);
    free(block);
    check(status, file->path);
    print_needs(&info);
}
