#include "tests/support/prepared.h"

#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

enum { NO_BUFFERS, ALL_BUT_CONSTANTS, ALL_BUFFERS, WAYS, MOST_BUFFERS = 6 * LW_MAX_LIST, OFFSET = 256 };

typedef struct buffers {
    void *pointers[MOST_BUFFERS];
    size_t count;
} buffers;

bool goes_through_prepared(const lw_context *context) {
    return getenv("LANEWISE_TEST_PREPARED") &&
           (!context || (context->struct_size == sizeof *context && context->region_count == 0));
}

/* Addresses that are not plain pointers stay, for the tests of their refusal. */
static void replace(uint64_t *address, uint64_t bytes, uint32_t alignment, buffers *list) {
    if (*address < OFFSET || *address >> 47 || bytes >> 47 || alignment > 1)
        return;
    list->pointers[list->count] = (void *)(uintptr_t)(*address - OFFSET); // NOLINT(performance-no-int-to-ptr)
    *address = LW_BUFFER(list->count++) + OFFSET;
}

static bool is_constant(const lw_field *field) {
    return (field->flags & LW_FIELD_WEIGHTS) || strcmp(field->name, "bias") == 0 ||
           strcmp(field->name, "multipliers") == 0;
}

static void use_buffers(uint8_t *block, size_t bytes, unsigned way, buffers *list) {
    lw_header header;
    memcpy(&header, block, sizeof header);
    const lw_operation *operation = lw_find_operation(header.op_type);
    for (const lw_field *field = operation->fields; field < operation->fields + operation->field_count;
         field++) {
        for (size_t i = 0; field->type == LW_FIELD_TENSOR && i < field->count; i++) {
            const size_t offset = field->offset + i * field->stride;
            lw_tensor tensor;
            if (offset + sizeof tensor > bytes || (way == ALL_BUT_CONSTANTS && is_constant(field)))
                continue;
            memcpy(&tensor, block + offset, sizeof tensor);
            if (tensor.physical_kind != LW_OPAQUE)
                replace(&tensor.storage.addr, tensor.storage.nbytes, tensor.storage.alignment_bytes, list);
            replace(&tensor.quant.scale_addr, 0, 0, list);
            replace(&tensor.quant.zero_point_addr, 0, 0, list);
            memcpy(block + offset, &tensor, sizeof tensor);
        }
    }
}

lw_status execute_prepared(const lw_context *context, const void *command, size_t bytes, lw_error *error) {
    static atomic_uint calls;
    const bool traces = context && context->policy == LW_POLICY_TRACED;
    const unsigned way = traces ? NO_BUFFERS : atomic_fetch_add(&calls, 1) % WAYS;
    lw_info info;
    lw_status status = lw_query(context, command, bytes, &info, error);
    if (status != LW_OK)
        return status;
    buffers list = {.count = 0};
    uint8_t *block = malloc(bytes), *prepared = malloc(info.prepared_bytes);
    if (!block || !prepared)
        abort();
    memcpy(block, command, bytes);
    if (way != NO_BUFFERS)
        use_buffers(block, bytes, way, &list);
    status = lw_prepare(context, block, bytes, prepared, info.prepared_bytes, error);
    memset(block, 0xa5, bytes);
    if (status == LW_OK)
        status = lw_run_prepared(context, prepared, list.pointers, list.count, error);
    free(block);
    free(prepared);
    return status;
}
