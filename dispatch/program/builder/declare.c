/* Checks a tensor's declaration, and copies what it points at. */
#include "dispatch/program/builder/builder.h"

#include <stdlib.h>

static size_t bucket_of(const char *name) {
    return (size_t)(lw_hash_bytes(name, strlen(name)) % LW_NAME_BUCKETS);
}

static uint32_t find_tensor(const lw_builder *builder, const char *name) {
    for (uint32_t next = builder->buckets[bucket_of(name)]; next;) {
        const lw_declared_tensor *tensor = lw_tensor_at(builder, next - 1);
        if (strcmp(lw_string_at(builder, tensor->record.name), name) == 0)
            return next - 1;
        next = tensor->same_bucket;
    }
    return LW_NO_INDEX;
}

static lw_status check_fields(const lw_builder *builder, const lw_tensor_spec *spec,
                              const lw_report *report) {
    if (builder->tensor_count == LW_MAX_TENSORS)
        return LW_CANNOT(report, "there are more than the limit of 65536 tensors");
    if (find_tensor(builder, spec->name) != LW_NO_INDEX)
        return LW_REFUSE(report, "another tensor has that name");
    if (spec->label && *spec->label)
        LW_TRY(lw_check_name(spec->label, "label", report));
    if (spec->kind > LW_TENSOR_PERSISTENT)
        return LW_REFUSE(report, "kind is %u, but kinds run from 0 to 4", (unsigned)spec->kind);
    if (spec->flags >= 2 * LW_TENSOR_DYNAMIC_ZERO_POINTS ||
        !lw_all_zero(spec->reserved, sizeof spec->reserved))
        return LW_REFUSE(report, "flags has unknown bits, or reserved is not zero");
    if (spec->alignment > LW_MAX_ALIGNMENT || (spec->alignment & (spec->alignment - 1)))
        return LW_REFUSE(report, "alignment is %u, but must be 0 or a power of two up to 65536",
                         (unsigned)spec->alignment);
    if ((spec->flags & LW_TENSOR_FIXED_OFFSET) && spec->offset >= LW_MAX_ARENA_BYTES)
        return LW_CANNOT(report, "offset is past the limit of 2^48 bytes");
    if ((spec->flags & LW_DYNAMIC_ARRAYS) &&
        (!(spec->flags & LW_TENSOR_DYNAMIC_SCALES) || spec->kind == LW_TENSOR_CONSTANT ||
         spec->tensor.quant.scheme == LW_QUANT_NONE))
        return LW_REFUSE(report, "dynamic quantization needs LW_TENSOR_DYNAMIC_SCALES, a quant.scheme, and a "
                                 "tensor that is not constant");
    if (spec->tensor.logical.rank > LW_MAX_RANK)
        return LW_REFUSE(report, "tensor.rank is %u, but the most is 8", (unsigned)spec->tensor.logical.rank);
    return LW_OK;
}

static lw_status find_earlier(const lw_builder *builder, const char *name, const char *field, uint32_t *index,
                              const lw_report *report) {
    *index = name ? find_tensor(builder, name) : LW_NO_INDEX;
    if (name && *index == LW_NO_INDEX)
        return LW_REFUSE(report, "%s names no earlier tensor: '%s'", field, name);
    return LW_OK;
}

static lw_status take_relatives(const lw_builder *builder, const lw_tensor_spec *spec,
                                lw_declared_tensor *added, const lw_report *report) {
    lw_tensor_record *record = &added->record;
    LW_TRY(find_earlier(builder, spec->alias_of, "alias_of", &record->alias_of, report));
    LW_TRY(find_earlier(builder, spec->packed_from, "packed_from", &record->packed_from, report));
    added->root = spec->alias_of ? lw_tensor_at(builder, record->alias_of)->root : builder->tensor_count;
    if (spec->packed_from && (spec->alias_of || spec->kind != LW_TENSOR_CONSTANT ||
                              lw_tensor_at(builder, record->packed_from)->record.kind != LW_TENSOR_CONSTANT))
        return LW_REFUSE(report, "packed_from needs two constants, and cannot go with alias_of");
    if (!spec->alias_of)
        return LW_OK;
    const lw_tensor_record *root = &lw_tensor_at(builder, added->root)->record;
    if ((spec->kind >= LW_TENSOR_CONSTANT || root->kind == LW_TENSOR_CONSTANT) && spec->kind != root->kind)
        return LW_REFUSE(report, "only a constant is an alias of a constant, and a persistent alias needs a "
                                 "persistent root");
    if (root->packed_from != LW_NO_INDEX)
        return LW_REFUSE(report, "a packed copy can have no alias");
    if ((spec->flags & LW_DYNAMIC_ARRAYS) && ((spec->flags ^ root->flags) & LW_DYNAMIC_ARRAYS))
        return LW_REFUSE(report, "its dynamic quantization is its root's, whose flags differ");
    return LW_OK;
}

/* A memory that is new gets the index builder->memory_count. */
static lw_status choose_memory(const lw_builder *builder, const lw_tensor_spec *spec,
                               lw_tensor_record *record, const lw_report *report) {
    const uint32_t relative = spec->alias_of ? record->alias_of : record->packed_from;
    const uint32_t inherited = relative != LW_NO_INDEX ? lw_tensor_at(builder, relative)->record.memory
                               : spec->kind == LW_TENSOR_CONSTANT ? LW_NO_INDEX
                                                                  : 0;
    record->memory = inherited == LW_NO_INDEX && (spec->flags & LW_TENSOR_FIXED_OFFSET) ? 0 : inherited;
    if (spec->memory) {
        LW_TRY(lw_check_name(spec->memory, "memory", report));
        record->memory = 0;
        while (record->memory < builder->memory_count &&
               strcmp(lw_string_at(builder, builder->memories[record->memory]), spec->memory) != 0)
            record->memory++;
        if (record->memory == LW_MAX_MEMORIES)
            return LW_CANNOT(report, "there are more than the limit of 8 memories");
    }
    if (spec->alias_of && record->memory != inherited)
        return LW_REFUSE(report, "it is an alias, so its memory must be that of '%s'", spec->alias_of);
    return LW_OK;
}

static lw_status take_sizes(const lw_builder *builder, const lw_tensor *tensor, lw_tensor_record *record,
                            const lw_report *report) {
    const lw_strided_view *view = &tensor->logical;
    for (unsigned axis = 0; axis < view->rank; axis++) {
        const int64_t size = view->sizes[axis];
        if (size <= LW_FIRST_SYMBOL - (int64_t)builder->symbol_count)
            return LW_REFUSE(report, "tensor.sizes[%u] is %lld, which is no size and no symbol", axis,
                             (long long)size);
        if (size < 0)
            record->sources[axis] =
                size == LW_ANY_SIZE ? LW_SIZE_INFERRED : (uint8_t)(1 + LW_FIRST_SYMBOL - size);
    }
    for (unsigned axis = 0; axis < view->rank && lw_has_open_sizes(record); axis++) {
        if (view->strides_bytes[axis] < 0 || tensor->physical_kind == LW_OPAQUE ||
            (tensor->physical_kind == LW_STRIDED && tensor->physical.strided.rank))
            return LW_CANNOT(report, "open sizes cannot go with negative strides, padding or packed weights");
        unsigned place = axis;
        for (; place && view->strides_bytes[record->order[place - 1]] < view->strides_bytes[axis]; place--)
            record->order[place] = record->order[place - 1];
        record->order[place] = (uint8_t)axis;
    }
    return LW_OK;
}

static lw_status copy_from(uint64_t address, uint64_t bytes, const char *field, uint8_t **copy,
                           const lw_report *report) {
    const lw_bus plain = {0};
    uint8_t *source = NULL;
    if (bytes > UINT32_MAX)
        return LW_CANNOT(report, "its %llu bytes are past a file's limit of 4 GiB",
                         (unsigned long long)bytes);
    if (address - LW_HANDLE_BASE < LW_MAX_TENSORS)
        return LW_REFUSE(report, "tensor.%s is that of a handle, which needs alias_of", field);
    if (bytes)
        LW_TRY(lw_translate(&plain, address, bytes, false, "tensor", field, &source, report));
    *copy = malloc(bytes ? (size_t)bytes : 1);
    if (!*copy)
        return LW_OUT_OF_MEMORY(report);
    if (source)
        memcpy(*copy, source, (size_t)bytes);
    return LW_OK;
}

static lw_status take_arrays(const lw_quant *given, lw_declared_tensor *added, const lw_report *report) {
    const lw_tensor *tensor = &added->handle;
    if (!lw_has_arrays(tensor) || (added->record.flags & LW_DYNAMIC_ARRAYS))
        return LW_OK;
    const uint64_t bytes = (uint64_t)tensor->quant.param_count * 4;
    if (!given->scale_addr)
        return LW_REFUSE(report,
                         "its scales are missing: give quant.scale_addr, or LW_TENSOR_DYNAMIC_SCALES");
    LW_TRY(copy_from(given->scale_addr, bytes, "quant.scale_addr", &added->scales, report));
    if (given->zero_point_addr)
        LW_TRY(
            copy_from(given->zero_point_addr, bytes, "quant.zero_point_addr", &added->zero_points, report));
    /* A scale of 0 is for a command to take or refuse. */
    const lw_view view = {.name = "tensor",
                          .type = lw_find_dtype(tensor->dtype),
                          .quant = {.allows_zero = true,
                                    .inverse = tensor->flags & LW_INVERSE_SCALE,
                                    .scales = added->scales,
                                    .zero_points = added->zero_points}};
    for (uint32_t i = 0; view.type && i < tensor->quant.param_count; i++) {
        LW_TRY(lw_check_scale(&view, lw_view_scale(&view, i), i, report));
        LW_TRY(lw_check_zero_point(&view, lw_view_zero_point(&view, i), i, report));
    }
    return LW_OK;
}

static lw_status take_values(const lw_tensor_spec *spec, bool from_file, lw_declared_tensor *added,
                             const lw_report *report) {
    const lw_storage *given = &spec->tensor.storage;
    const uint64_t bytes = added->handle.storage.nbytes;
    const bool optional = spec->kind == LW_TENSOR_PERSISTENT || spec->packed_from || from_file;
    if (spec->alias_of || spec->kind < LW_TENSOR_CONSTANT || (optional && !given->addr))
        return LW_OK;
    if (lw_has_open_sizes(&added->record))
        return LW_REFUSE(report, "it comes with values, so its sizes cannot be open");
    if (bytes > given->nbytes)
        return LW_REFUSE(report, "tensor reaches byte %llu, past its storage of %llu bytes (storage.nbytes)",
                         (unsigned long long)bytes, (unsigned long long)given->nbytes);
    return copy_from(given->addr, bytes, "storage.addr", &added->values, report);
}

static lw_status take_spec(const lw_builder *builder, const lw_tensor_spec *spec, bool from_file,
                           lw_declared_tensor *added, const lw_report *report) {
    LW_TRY(check_fields(builder, spec, report));
    added->record = (lw_tensor_record){
        .kind = spec->kind, .flags = spec->flags, .alignment = spec->alignment, .producer = LW_NO_INDEX};
    added->offset = spec->flags & LW_TENSOR_FIXED_OFFSET ? spec->offset : 0;
    added->handle = lw_clean_descriptor(&spec->tensor);
    LW_TRY(take_relatives(builder, spec, added, report));
    LW_TRY(choose_memory(builder, spec, &added->record, report));
    LW_TRY(take_sizes(builder, &added->handle, &added->record, report));
    if (!lw_has_open_sizes(&added->record))
        LW_TRY(lw_settle_descriptor(&added->handle, &added->record, report));
    if (added->handle.physical_kind == LW_OPAQUE && spec->kind != LW_TENSOR_CONSTANT)
        return LW_REFUSE(report, "it is packed, but not a constant");
    LW_TRY(take_arrays(&spec->tensor.quant, added, report));
    return take_values(spec, from_file, added, report);
}

static lw_status keep(lw_builder *builder, const lw_tensor_spec *spec, lw_declared_tensor *added,
                      const lw_report *report) {
    /* Views of the handle then find their scales in the builder's copy. */
    added->handle.storage.addr = LW_HANDLE_BASE + builder->tensor_count;
    added->handle.quant.scale_addr = (uintptr_t)added->scales;
    added->handle.quant.zero_point_addr = (uintptr_t)added->zero_points;
    added->record.name = lw_add_string(builder, spec->name);
    added->record.label = lw_add_string(builder, spec->label);
    if (added->record.memory == builder->memory_count)
        builder->memories[builder->memory_count++] = lw_add_string(builder, spec->memory);
    uint32_t *bucket = &builder->buckets[bucket_of(spec->name)];
    added->same_bucket = *bucket;
    lw_append(&builder->tensors, added, sizeof *added, 1);
    LW_TRY(lw_check_builder(builder, report));
    *bucket = ++builder->tensor_count;
    return LW_OK;
}

/* The axes' order from a file, unless it is no permutation. */
static void restore_order(lw_declared_tensor *added, const lw_tensor_record *stored) {
    const uint32_t rank = added->handle.logical.rank;
    unsigned seen = 0;
    for (uint32_t place = 0; place < rank; place++)
        seen |= stored->order[place] < rank ? 1U << stored->order[place] : 0;
    if (seen + 1 == 1U << rank && lw_has_open_sizes(&added->record))
        memcpy(added->record.order, stored->order, rank);
}

lw_status lw_declare_tensor(lw_builder *builder, const lw_tensor_spec *spec, const lw_tensor_record *stored,
                            lw_error *error) {
    lw_report report = {error, "program"};
    LW_TRY(lw_check_builder(builder, &report));
    LW_REQUIRE(spec, &report);
    LW_TRY(lw_check_name(spec->name, "a tensor's name", &report));
    lw_subject subject;
    report = lw_about(&subject, spec->name, error);
    lw_declared_tensor added = {0};
    lw_status status = take_spec(builder, spec, stored != NULL, &added, &report);
    if (status == LW_OK && stored)
        restore_order(&added, stored);
    if (status == LW_OK)
        status = keep(builder, spec, &added, &report);
    if (status != LW_OK) {
        free(added.values);
        free(added.scales);
        free(added.zero_points);
    }
    return status;
}

lw_status lw_add_tensor(lw_builder *builder, const lw_tensor_spec *spec, lw_tensor *handle, lw_error *error) {
    LW_TRY(lw_declare_tensor(builder, spec, NULL, error));
    if (handle)
        *handle = lw_tensor_at(builder, builder->tensor_count - 1)->handle;
    return LW_OK;
}
