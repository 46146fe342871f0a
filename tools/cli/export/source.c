/* The source of an exported model: its memories, its constants, and a call for each command. */
#include "abi/formats/program/format.h"
#include "dispatch/cpu/cpu.h"
#include "tools/cli/export/export.h"
#include "tools/cli/export/fields.h"

#include <stdlib.h>

/* A stretch of the file that the model reads, and its place in the array `data`. */
typedef struct piece {
    const uint8_t *start;
    size_t bytes, place;
} piece;

typedef struct writer {
    FILE *out; /* It follows `data` in the source. */
    const exported *model;
    piece *pieces;
    size_t piece_count, data_bytes;
} writer;

static bool lies_in(const void *pointer, const void *start, uint64_t bytes) {
    return (uintptr_t)pointer - (uintptr_t)start < bytes;
}

/* A piece keeps its place within a word, so that tensors stay aligned to their elements. */
static size_t add_data(writer *own, const void *start, size_t bytes) {
    for (const piece *each = own->pieces; each < own->pieces + own->piece_count; each++)
        if (bytes <= each->bytes && lies_in(start, each->start, each->bytes - bytes + 1))
            return each->place + (size_t)((const uint8_t *)start - each->start);
    piece *pieces = realloc(own->pieces, (own->piece_count + 1) * sizeof *pieces);
    if (!pieces)
        fail("there is no memory for the model's constants");
    own->pieces = pieces;
    const size_t place = own->data_bytes, lead = (uintptr_t)start % 4;
    own->pieces[own->piece_count++] = (piece){(const uint8_t *)start - lead, bytes + lead, place};
    own->data_bytes += (bytes + lead + 3) & ~(size_t)3;
    return place + lead;
}

/* If `bytes` is 0 for not known, every tensor that holds the pointer is kept whole. */
static size_t add_tensor_at(writer *own, const void *pointer, size_t bytes) {
    const lw_program *program = own->model->program;
    const uint8_t *file = lw_program_file(program);
    if (bytes)
        return add_data(own, pointer, bytes);
    uint64_t first = (uint64_t)((const uint8_t *)pointer - file), end = first;
    const uint64_t at = first;
    for (uint32_t i = 0; i < program->tensor_count; i++) {
        const lw_tensor_info info = tensor_of(program, i);
        const lw_storage *storage = &info.tensor.storage;
        if (info.memory == LW_NO_INDEX && storage->addr && at - info.offset < storage->nbytes) {
            first = info.offset < first ? info.offset : first;
            end = info.offset + storage->nbytes > end ? info.offset + storage->nbytes : end;
        }
    }
    if (end == at)
        fail("a command reads the file outside its tensors, which cannot be exported");
    return add_data(own, file + first, (size_t)(end - first)) + (size_t)(at - first);
}

static void write_pointer(writer *own, uint32_t index, const char *field, const void *pointer, size_t bytes) {
    const lw_program *program = own->model->program;
    const lw_lowering *step = &own->model->steps[index];
    if (!pointer)
        return;
    fprintf(own->out, "\n    %s.%s = ", strncmp(field, "at.", 3) == 0 ? fields_of(step->kind)->prefix : "",
            field);
    if (lies_in(pointer, step->constants, step->constant_bytes)) {
        fprintf(own->out, "(const void *)(constants_%u + %td),", (unsigned)index,
                (const int32_t *)pointer - step->constants);
        return;
    }
    for (uint32_t i = 0; i < program->memory_count; i++) {
        const lw_region *memory = &program->regions[1 + i];
        if (lies_in(pointer, memory->local, memory->bytes)) {
            write_memory_name(own->out, own->model, i);
            fprintf(own->out, " + %td,", (const int8_t *)pointer - (const int8_t *)memory->local);
            return;
        }
    }
    fprintf(own->out, "data + %zu,", add_tensor_at(own, pointer, bytes));
}

static void write_words(FILE *out, const char *name, uint32_t index, const void *words, size_t count) {
    fprintf(out, "static const int32_t %s_%u[] = {", name, (unsigned)index);
    for (size_t i = 0; i < count; i++) {
        const int32_t word = lw_load_i32((const uint8_t *)words + 4 * i);
        fputs(i % 10 ? " " : "\n    ", out);
        if (word == INT32_MIN)
            fputs("INT32_MIN,", out);
        else
            fprintf(out, "%d,", (int)word);
    }
    fputs("\n};\n", out);
}

static void write_arguments(writer *own, uint32_t index) {
    const lw_lowering *step = &own->model->steps[index];
    const lw_places *at = &step->args.at;
    const args_type *type = fields_of(step->kind);
    if (step->constant_bytes)
        write_words(own->out, "constants", index, step->constants, step->constant_bytes / 4);
    fprintf(own->out, "static const %s layer_%u = {", type->name, (unsigned)index);
    write_pointer(own, index, "at.input", at->input, 0);
    write_pointer(own, index, "at.output", at->output, 0);
    write_pointer(own, index, "at.second", at->second, step->second_bytes);
    write_pointer(own, index, "at.offsets", at->offsets, 0);
    write_pointer(own, index, "at.scales", at->scales, 0);
    for (const args_field *field = type->pointers; field->name; field++) {
        const void *pointer;
        memcpy((void *)&pointer, (const uint8_t *)&step->args + field->offset, sizeof pointer);
        write_pointer(own, index, field->name, pointer, 0);
    }
    unsigned written = 0;
    for (const args_field *field = type->fields; field->name; field++) {
        const int32_t value = lw_load_i32((const uint8_t *)&step->args + field->offset);
        if (value)
            fprintf(own->out, "%s.%s = %d,", written++ % 4 ? " " : "\n    ", field->name, (int)value);
    }
    fputs("\n};\n", own->out);
}

/* An address in the file becomes one in `data`, which takes the file's region. */
static void move_address(writer *own, uint64_t *address, uint64_t bytes) {
    const lw_program *program = own->model->program;
    const uint64_t offset = *address - lw_region_address(0), file_bytes = program->regions[0].bytes;
    if (offset > file_bytes)
        return;
    if (bytes > file_bytes - offset)
        fail("a command reads past the end of the file");
    *address = lw_region_address(0) + add_data(own, lw_program_file(program) + offset, (size_t)bytes);
}

static const lw_operation *operation_of(const lw_command_info *command) {
    lw_header header;
    memcpy(&header, command->block, sizeof header);
    return lw_find_operation(header.op_type);
}

static const char *steps_of(const lw_command_info *command) {
    const uint32_t op_type = operation_of(command)->op_type;
#define OPERATION(number, name, steps, ...)                                                                  \
    if (op_type == (number))                                                                                 \
        return #steps;
#include "abi/commands/operations.def"
    return NULL;
}

static void write_block(writer *own, uint32_t index, const lw_command_info *command) {
    const lw_operation *operation = operation_of(command);
    uint8_t *block = allocate(command->block_bytes + operation->bytes + 3);
    memcpy(block, command->block, command->block_bytes);
    for (const lw_field *field = operation->fields; field < operation->fields + operation->field_count;
         field++) {
        for (size_t i = 0; field->type == LW_FIELD_TENSOR && i < field->count; i++) {
            lw_tensor tensor;
            memcpy(&tensor, block + field->offset + i * field->stride, sizeof tensor);
            if (tensor.dtype == LW_ABSENT)
                continue;
            move_address(own, &tensor.storage.addr, tensor.storage.nbytes);
            tensor.storage.alignment_bytes = 0;
            if (lw_has_arrays(&tensor)) {
                move_address(own, &tensor.quant.scale_addr, 4 * (uint64_t)tensor.quant.param_count);
                move_address(own, &tensor.quant.zero_point_addr, 4 * (uint64_t)tensor.quant.param_count);
            }
            memcpy(block + field->offset + i * field->stride, &tensor, sizeof tensor);
        }
    }
    write_words(own->out, "command", index, block, (command->block_bytes + 3) / 4);
    fprintf(own->out, "extern const struct lw_op %s;\n", steps_of(command));
    free(block);
}

static void write_layer(writer *own, uint32_t index, const char *output_name) {
    const lw_lowering *step = &own->model->steps[index];
    lw_command_info command;
    check(lw_program_command(own->model->program, index, &command, &last_error), NULL);
    fprintf(own->out, "\n/* Layer %u: ", (unsigned)index);
    if (step->command)
        fprintf(own->out, "%s_routine_%s, for ", lw_routine_kind_name(step->kind), lw_tier_name(step->tier));
    else
        fprintf(own->out, "general_%s, for ", operation_of(&command)->name);
    write_literal(own->out, output_name ? output_name : "");
    fputs(" */\n", own->out);
    if (step->command)
        write_arguments(own, index);
    else
        write_block(own, index, &command);
}

/* An expression for a command without a routine, and otherwise a call without a value. */
static void write_call(const writer *own, uint32_t index) {
    const lw_lowering *step = &own->model->steps[index];
    lw_command_info command;
    check(lw_program_command(own->model->program, index, &command, &last_error), NULL);
    if (step->command)
        fprintf(own->out, "lw_%s_routine_%s(&layer_%u, %s)", lw_routine_kind_name(step->kind),
                lw_tier_name(step->tier), (unsigned)index, step->scratch_bytes ? "scratch" : "0");
    else
        fprintf(own->out, "lw_execute_exported(&%s, &context, command_%u, sizeof command_%u)",
                steps_of(&command), (unsigned)index, (unsigned)index);
}

static void write_runs(const writer *own) {
    const exported *model = own->model;
    FILE *out = own->out;
    fprintf(out, "\nint %s_run(void) {\n%s", model->name,
            model->general_count ? "    lw_status status;\n" : "");
    for (uint32_t i = 0; i < model->program->command_count; i++) {
        fputs(model->steps[i].command ? "    " : "    if ((status = ", out);
        write_call(own, i);
        fputs(model->steps[i].command ? ";\n" : ") != LW_OK)\n        return status;\n", out);
    }
    fprintf(out, "    return LW_OK;\n}\n\nint %s_run_layer(unsigned index) {\n    switch (index) {\n",
            model->name);
    for (uint32_t i = 0; i < model->program->command_count; i++) {
        fprintf(out, "    case %u:\n        %s", (unsigned)i, model->steps[i].command ? "" : "return ");
        write_call(own, i);
        fputs(model->steps[i].command ? ";\n        return LW_OK;\n" : ";\n", out);
    }
    fputs("    default:\n        return LW_INVALID;\n    }\n}\n", out);
}

/* What lw_attach_memory leaves in the tensors that outlast a run. */
static void write_reset(writer *own) {
    const lw_program *program = own->model->program;
    fprintf(own->out, "\nvoid %s_reset(void) {\n", own->model->name);
    for (uint32_t i = 0; i < program->tensor_count; i++) {
        const lw_tensor_info info = tensor_of(program, i);
        const size_t bytes = (size_t)info.tensor.storage.nbytes;
        if (info.kind < LW_TENSOR_CONSTANT || info.memory == LW_NO_INDEX || !info.tensor.storage.addr ||
            !bytes ||
            (info.alias_of != LW_NO_INDEX && tensor_of(program, info.alias_of).kind >= LW_TENSOR_CONSTANT))
            continue;
        const uint8_t *values = (const uint8_t *)program->regions[1 + info.memory].local + info.offset;
        const bool is_uniform = memcmp(values, values + 1, bytes - 1) == 0;
        fputs(is_uniform ? "    memset(" : "    memcpy(", own->out);
        write_memory_name(own->out, own->model, info.memory);
        fprintf(own->out, " + %llu, %s%zu, %zu);\n", (unsigned long long)info.offset,
                is_uniform ? "" : "data + ", is_uniform ? *values : add_data(own, values, bytes), bytes);
    }
    fputs("}\n", own->out);
}

static void write_data(FILE *out, const writer *own) {
    fputs("\nstatic _Alignas(4) const int8_t data[] = {", out);
    for (const piece *each = own->pieces; each < own->pieces + own->piece_count; each++)
        for (size_t i = 0; i < ((each->bytes + 3) & ~(size_t)3); i++)
            fprintf(out, "%s%d,", i % 24 ? "" : "\n    ", i < each->bytes ? (int8_t)each->start[i] : 0);
    fputs(own->data_bytes ? "\n};\n" : "0};\n", out);
}

static void write_context(FILE *out, const exported *model) {
    const lw_program *program = model->program;
    fprintf(out,
            "\nstatic const lw_region regions[] = {\n    {.address = 0x%llx, .bytes = sizeof data, .local = "
            "(void *)data},\n",
            (unsigned long long)lw_region_address(0));
    for (uint32_t i = 0; i < program->memory_count; i++) {
        fprintf(out, "    {.address = 0x%llx, .bytes = %llu, .writable = 1, .local = ",
                (unsigned long long)lw_region_address(1 + i),
                (unsigned long long)program->regions[1 + i].bytes);
        write_memory_name(out, model, i);
        fputs("},\n", out);
    }
    fprintf(out,
            "};\nstatic const lw_context context = {.struct_size = sizeof(lw_context), .scratch = scratch,\n"
            "    .scratch_bytes = sizeof scratch, .scratch_budget = sizeof scratch, .regions = regions, "
            ".region_count = %u};\n",
            (unsigned)program->memory_count + 1);
}

static void write_opening(FILE *out, const exported *model, const char *header_name) {
    const lw_program *program = model->program;
    const lw_tiers tiers = model->core->tiers;
    fprintf(
        out,
        "/* Written by lanewise export, for %s. */\n#include \"%s\"\n\n#include \"dispatch/exported.h\"\n\n"
        "#if LW_ROUTINES_VERSION != %d\n#error \"This model was exported by another release of "
        "Lanewise\"\n#endif\n",
        model->core->name, header_name, LW_ROUTINES_VERSION);
    if (tiers != LW_FEATURES(SCALAR))
        fprintf(out,
                "#ifndef LW_WITH_%s\n#error \"This model was exported for %s: check -mcpu and "
                "-mfloat-abi\"\n#endif\n",
                lw_has_tier(tiers, LW_TIER_HELIUM) ? "HELIUM" : "DSP", model->core->name);
    fputc('\n', out);
    for (uint32_t i = 0; i < program->memory_count; i++) {
        lw_memory_info memory;
        check(lw_program_memory(program, i, &memory, &last_error), NULL);
        fprintf(out, "_Alignas(%u) int8_t ", memory.alignment > 16 ? (unsigned)memory.alignment : 16);
        write_memory_name(out, model, i);
        fprintf(out, "[%llu]; /* ", (unsigned long long)memory.bytes + !memory.bytes);
        write_literal(out, memory.name);
        fputs(" */\n", out);
    }
    if (model->scratch_bytes)
        fprintf(out, "static uint32_t scratch[%llu];\n", (unsigned long long)(model->scratch_bytes + 3) / 4);
}

void write_source(FILE *out, const exported *model, const char *header_name) {
    const lw_program *program = model->program;
    const char **outputs = output_names(program);
    gathered_text text;
    writer own = {open_text(&text), model, NULL, 0, 0};
    for (uint32_t i = 0; i < program->command_count; i++)
        write_layer(&own, i, outputs[i]);
    write_reset(&own);
    write_runs(&own);
    close_text(&text);
    write_opening(out, model, header_name);
    if (own.piece_count || model->general_count)
        write_data(out, &own);
    if (model->general_count)
        write_context(out, model);
    fwrite(text.data, 1, text.bytes, out);
    free(text.data);
    free(own.pieces);
    free((void *)outputs);
}
