/* Walks the commands in order: gives the open sizes their values, checks each command, and packs weights. */
#include "dispatch/program/blame.h"
#include "dispatch/program/builder/builder.h"

#include <lanewise/describe.h>

#include <stdlib.h>

lw_report lw_about_tensor(const lw_draft *draft, uint32_t index, lw_subject *subject) {
    if (index == LW_NO_INDEX)
        return (lw_report){draft->error, "program"};
    return lw_about(subject, lw_string_at(draft->builder, draft->tensors[index].record.name), draft->error);
}

static lw_draft_tensor *root_of(const lw_draft *draft, uint32_t index) {
    return &draft->tensors[lw_tensor_at(draft->builder, index)->root];
}

/* The sizes of a reshaped alias: one may follow from the number of elements, and several from a source
 * of the same rank. */
static void infer_from_elements(const lw_tensor *source, const lw_strided_view *shape, int64_t *sizes) {
    int64_t elements = 1, known = 1;
    unsigned open = 0, last = 0;
    for (unsigned axis = 0; axis < source->logical.rank; axis++)
        elements = lw_product(elements, source->logical.sizes[axis]);
    for (unsigned axis = 0; axis < shape->rank; axis++) {
        known = lw_product(known, shape->sizes[axis] < 0 ? 1 : shape->sizes[axis]);
        open += shape->sizes[axis] < 0;
        last = shape->sizes[axis] < 0 ? axis : last;
    }
    if (open == 1 && known && elements % known == 0)
        sizes[last] = elements / known;
    if (open > 1 && shape->rank == source->logical.rank)
        memcpy(sizes, source->logical.sizes, shape->rank * sizeof *sizes);
}

/* `sizes` has the values for LW_ANY_SIZE, and LW_ANY_SIZE where there is none. */
static lw_status settle(lw_draft *draft, uint32_t index, const int64_t *sizes, const char *failure) {
    lw_draft_tensor *entry = &draft->tensors[index];
    lw_strided_view *shape = &entry->tensor.logical;
    lw_subject subject;
    const lw_report report = lw_about_tensor(draft, index, &subject);
    for (unsigned axis = 0; axis < shape->rank; axis++) {
        shape->sizes[axis] = shape->sizes[axis] < 0 ? sizes[axis] : shape->sizes[axis];
        if (shape->sizes[axis] < 0)
            return LW_REFUSE(&report, "sizes[%u] is LW_ANY_SIZE, but %s", axis, failure);
    }
    LW_TRY(lw_settle_descriptor(&entry->tensor, &entry->record, &report));
    /* A query reads neither array, but goes by which there are. */
    if (entry->record.flags & LW_DYNAMIC_ARRAYS) {
        entry->tensor.quant.scale_addr = LW_HANDLE_BASE;
        entry->tensor.quant.zero_point_addr =
            entry->record.flags & LW_TENSOR_DYNAMIC_ZERO_POINTS ? 2 * LW_HANDLE_BASE : 0;
    }
    entry->resolved = true;
    return LW_OK;
}

#define NO_SIZES {-1, -1, -1, -1, -1, -1, -1, -1}

static bool is_inferred(const lw_draft_tensor *entry) {
    return memchr(entry->record.sources, LW_SIZE_INFERRED, sizeof entry->record.sources) != NULL;
}

/* For a tensor that is needed before any command writes it. */
static lw_status resolve_unwritten(lw_draft *draft, uint32_t index) {
    lw_draft_tensor *entry = &draft->tensors[index];
    if (entry->resolved)
        return LW_OK;
    int64_t sizes[LW_MAX_RANK] = NO_SIZES;
    uint32_t source = entry->record.alias_of;
    while (source != LW_NO_INDEX && !draft->tensors[source].resolved)
        source = draft->tensors[source].record.alias_of;
    if (source == LW_NO_INDEX)
        return settle(draft, index, sizes, "no command has written it");
    infer_from_elements(&draft->tensors[source].tensor, &entry->tensor.logical, sizes);
    return settle(draft, index, sizes, "the elements of its alias_of do not give one whole size");
}

uint32_t lw_tensor_in(const lw_draft *draft, const lw_declared_command *command, const lw_slot *slots,
                      uint32_t slot) {
    if (!(slots[slot].flags & LW_FIELD_PACKED_ALONG))
        return command->tensors[slot];
    /* The weights come before what is packed along with them. */
    uint32_t weights = slot;
    while (!(slots[weights].flags & LW_FIELD_WEIGHTS))
        weights--;
    const uint32_t index = command->tensors[weights];
    return index != LW_NO_INDEX && draft->tensors[index].packed ? LW_NO_INDEX : command->tensors[slot];
}

void lw_fill_block(const lw_draft *draft, const lw_declared_command *command) {
    lw_slot slots[LW_MAX_SLOTS];
    memcpy(draft->block, command->block, command->operation->bytes);
    for (uint32_t i = lw_slots_of(command, slots); i-- > 0;) {
        const uint32_t index = lw_tensor_in(draft, command, slots, i);
        if (index != LW_NO_INDEX)
            memcpy(draft->block->bytes + slots[i].offset, &draft->tensors[index].tensor, sizeof(lw_tensor));
    }
    if (command->flags & LW_COMMAND_SAME_PADDED)
        lw_pad_same(draft->block);
}

/* One command, while it is resolved. */
typedef struct current_command {
    const lw_declared_command *command;
    uint32_t index, count;
    lw_slot slots[LW_MAX_SLOTS];
} current_command;

static lw_status take_input(lw_draft *draft, const current_command *now, uint32_t slot) {
    const uint32_t index = now->command->tensors[slot];
    lw_subject subject;
    const lw_report report = lw_about_tensor(draft, index, &subject);
    if (!root_of(draft, index)->written)
        return LW_REFUSE(&report, "command %u reads it, but nothing has written it", (unsigned)now->index);
    return resolve_unwritten(draft, index);
}

static lw_status take_output(lw_draft *draft, const current_command *now, uint32_t slot,
                             uint32_t output_index) {
    const uint32_t index = now->command->tensors[slot];
    lw_draft_tensor *entry = &draft->tensors[index];
    root_of(draft, index)->written = true;
    if (entry->record.producer == LW_NO_INDEX) {
        entry->record.producer = now->index;
        entry->record.output_index = output_index;
    }
    if (entry->resolved)
        return LW_OK;
    int64_t sizes[LW_MAX_RANK];
    lw_fill_block(draft, now->command);
    lw_apply_shape_rule(now->command->operation, draft->block, now->slots[slot].offset, sizes);
    char failure[96];
    lw_format(failure, sizeof failure, "it does not follow from the inputs of command %u (%s)",
              (unsigned)now->index, now->command->operation->name);
    return settle(draft, index, sizes, failure);
}

/* An operation's message calls the tensors by their roles, so their names follow it. They share the room that
 * is left, and one that finds too little is left out. */
static lw_status blame(const lw_draft *draft, const current_command *now, lw_status status) {
    enum { PUNCTUATION_BYTES = sizeof ";  ''", LEAST_NAME_BYTES = 11 };
    if (lw_blame_command(status, now->index, draft->error) == LW_OK || !draft->error)
        return status;
    const uint32_t *tensors = now->command->tensors;
    char *const start = draft->error->message + strlen(draft->error->message), *next = start;
    int64_t left = 0;
    for (uint32_t i = 0; i < now->count; i++)
        left += tensors[i] != LW_NO_INDEX;
    for (uint32_t i = 0; i < now->count; i++) {
        if (tensors[i] == LW_NO_INDEX)
            continue;
        const lw_role role = lw_role_of(&now->slots[i]);
        const int64_t room = draft->error->message + sizeof draft->error->message - next,
                      fixed = (int64_t)strlen(role.text) + PUNCTUATION_BYTES;
        const int64_t share = lw_min(lw_max(room / left-- - fixed, LEAST_NAME_BYTES), LW_LONGEST_SHOWN_NAME);
        const lw_short_name name =
            lw_shorten(lw_string_at(draft->builder, draft->tensors[tensors[i]].record.name), (size_t)share);
        if (fixed + (int64_t)strlen(name.text) <= room)
            next +=
                lw_format(next, (size_t)room, "%s %s '%s'", next == start ? ";" : ",", role.text, name.text);
    }
    return status;
}

static bool awaits_packing(const lw_draft_tensor *entry) {
    return entry->record.packed_from != LW_NO_INDEX && !entry->tensor.storage.addr;
}

static lw_status check_packed_along(const lw_draft *draft, const current_command *now) {
    for (uint32_t i = 0; i < now->count; i++) {
        const uint32_t index = now->command->tensors[i];
        if (index == LW_NO_INDEX || !(now->slots[i].flags & LW_FIELD_PACKED_ALONG) ||
            draft->tensors[index].record.kind == LW_TENSOR_CONSTANT)
            continue;
        lw_subject subject;
        const lw_report report = lw_about_tensor(draft, index, &subject);
        return LW_REFUSE(&report, "it goes into the packed weights of command %u, but is not a constant",
                         (unsigned)now->index);
    }
    return LW_OK;
}

static lw_status pack(lw_draft *draft, const current_command *now, uint32_t slot) {
    const uint32_t index = now->command->tensors[slot];
    lw_draft_tensor *entry = &draft->tensors[index];
    const lw_tensor *source = &draft->tensors[entry->record.packed_from].tensor;
    lw_subject subject;
    const lw_report report = lw_about_tensor(draft, index, &subject);
    if (!(now->slots[slot].flags & LW_FIELD_WEIGHTS))
        return LW_REFUSE(&report, "it is yet to be packed, but is the %s of command %u, and not its weights",
                         lw_role_of(&now->slots[slot]).text, (unsigned)now->index);
    if (source->dtype != entry->tensor.dtype ||
        memcmp(source->logical.sizes, entry->tensor.logical.sizes, sizeof source->logical.sizes) != 0)
        return LW_REFUSE(&report, "its dtype and sizes must be those of its packed_from");
    LW_TRY(check_packed_along(draft, now));
    const lw_quant quant = entry->tensor.quant;
    entry->tensor = *source;
    entry->tensor.quant = quant;
    const size_t bytes = now->command->bytes;
    lw_fill_block(draft, now->command);
    lw_info info;
    LW_TRY(blame(draft, now, lw_query(&draft->context, draft->block, bytes, &info, draft->error)));
    entry->packed = info.packed_bytes < UINT32_MAX ? malloc((size_t)info.packed_bytes + 1) : NULL;
    if (!entry->packed)
        return LW_OUT_OF_MEMORY(&report);
    LW_TRY(blame(draft, now,
                 lw_pack_weights(&draft->context, draft->block, bytes, entry->packed,
                                 (size_t)info.packed_bytes, draft->error)));
    lw_set_packed(&entry->tensor, entry->packed, (size_t)info.packed_bytes);
    return LW_OK;
}

static lw_status resolve_command(lw_draft *draft, current_command *now) {
    const uint32_t *tensors = now->command->tensors;
    now->count = lw_slots_of(now->command, now->slots);
    for (uint32_t i = 0; i < now->count; i++)
        if (tensors[i] != LW_NO_INDEX && (now->slots[i].flags & LW_FIELD_READ))
            LW_TRY(take_input(draft, now, i));
    for (uint32_t i = 0, outputs = 0; i < now->count; i++) {
        const bool is_written = now->slots[i].flags & LW_FIELD_WRITTEN;
        if (tensors[i] != LW_NO_INDEX && is_written)
            LW_TRY(take_output(draft, now, i, outputs));
        outputs += is_written;
    }
    for (uint32_t i = 0; i < now->count; i++) {
        if (tensors[i] == LW_NO_INDEX)
            continue;
        lw_draft_tensor *entry = &draft->tensors[tensors[i]];
        if (awaits_packing(entry))
            LW_TRY(pack(draft, now, i));
        if (lw_tensor_in(draft, now->command, now->slots, i) == LW_NO_INDEX)
            entry->is_source = true;
        else
            entry->used = true;
    }
    lw_fill_block(draft, now->command);
    return blame(draft, now,
                 lw_query(&draft->context, draft->block, now->command->bytes, NULL, draft->error));
}

static lw_status start_tensor(lw_draft *draft, uint32_t index) {
    const lw_declared_tensor *declared = lw_tensor_at(draft->builder, index);
    lw_draft_tensor *entry = &draft->tensors[index];
    const lw_tensor_record *record = &declared->record;
    *entry = (lw_draft_tensor){.tensor = declared->handle, .record = *record};
    entry->tensor.storage.addr = (uintptr_t)lw_tensor_at(draft->builder, declared->root)->values;
    root_of(draft, index)->written |= record->kind != LW_TENSOR_SCRATCH && record->kind != LW_TENSOR_OUTPUT;
    if (record->alias_of != LW_NO_INDEX)
        draft->tensors[record->alias_of].used = entry->used = true;
    if (record->packed_from != LW_NO_INDEX)
        draft->tensors[record->packed_from].is_source = true;
    /* Only a file gives a constant without values: they went into packed weights when it was built. */
    else if (record->kind == LW_TENSOR_CONSTANT && !entry->tensor.storage.addr)
        entry->is_source = true;
    for (unsigned axis = 0; axis < LW_MAX_RANK; axis++)
        if (record->sources[axis] != LW_SIZE_GIVEN && record->sources[axis] != LW_SIZE_INFERRED)
            entry->tensor.logical.sizes[axis] = draft->builder->symbols[record->sources[axis] - 1].value;
    return is_inferred(entry) ? LW_OK : resolve_unwritten(draft, index);
}

static lw_status check_fit(const lw_draft *draft, uint32_t index) {
    const lw_draft_tensor *entry = &draft->tensors[index], *root = root_of(draft, index);
    lw_subject subject;
    const lw_report report = lw_about_tensor(draft, index, &subject);
    if (entry->tensor.storage.nbytes > root->tensor.storage.nbytes)
        return LW_REFUSE(&report, "it reaches byte %llu, but is an alias of the %llu bytes of '%s'",
                         (unsigned long long)entry->tensor.storage.nbytes,
                         (unsigned long long)root->tensor.storage.nbytes,
                         lw_string_at(draft->builder, root->record.name));
    if ((entry->record.flags & LW_DYNAMIC_ARRAYS) &&
        entry->tensor.quant.param_count != root->tensor.quant.param_count)
        return LW_REFUSE(&report, "it has %u dynamic scales, but its root has %u",
                         (unsigned)entry->tensor.quant.param_count, (unsigned)root->tensor.quant.param_count);
    return LW_OK;
}

static lw_status finish_tensor(lw_draft *draft, uint32_t index) {
    const lw_draft_tensor *entry = &draft->tensors[index];
    lw_subject subject;
    const lw_report report = lw_about_tensor(draft, index, &subject);
    if (entry->record.kind == LW_TENSOR_OUTPUT && !root_of(draft, index)->written)
        return LW_REFUSE(&report, "it is an output, but no command writes it");
    if (entry->record.kind == LW_TENSOR_CONSTANT && !entry->tensor.storage.addr && !lw_is_dropped(entry))
        return LW_REFUSE(&report, "it has no values, and no command has it as weights to be packed");
    LW_TRY(resolve_unwritten(draft, index));
    return check_fit(draft, index);
}

lw_status lw_resolve_draft(lw_draft *draft) {
    const lw_builder *builder = draft->builder;
    for (uint32_t i = 0; i < builder->tensor_count; i++) {
        LW_TRY(start_tensor(draft, i));
        /* A query may read packed weights, so a constant's alias is held to its root before any. */
        if (draft->tensors[i].resolved && draft->tensors[i].record.kind == LW_TENSOR_CONSTANT)
            LW_TRY(check_fit(draft, i));
    }
    for (uint32_t i = 0; i < builder->command_count; i++) {
        current_command now = {.command = lw_command_at(builder, i), .index = i};
        LW_TRY(resolve_command(draft, &now));
    }
    for (uint32_t i = 0; i < builder->tensor_count; i++)
        LW_TRY(finish_tensor(draft, i));
    return LW_OK;
}
