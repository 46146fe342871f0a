/* The header of an exported model. A name from the model is never more than a string. */
#include "tools/cli/export/export.h"

void write_literal(FILE *out, const char *text) {
    fputc('"', out);
    for (const unsigned char *next = (const unsigned char *)text; *next; next++) {
        if (*next < ' ' || *next > '~' || strchr("\"\\?*", *next))
            fprintf(out, "\\%03o", *next);
        else
            fputc(*next, out);
    }
    fputc('"', out);
}

void write_memory_name(FILE *out, const exported *model, uint32_t index) {
    if (index)
        fprintf(out, "%s_memory_%u", model->name, (unsigned)index);
    else
        fprintf(out, "%s_arena", model->name);
}

static void write_end(FILE *out, const exported *model, const char *kind, uint32_t n, uint32_t index) {
    const lw_tensor_info info = tensor_of(model->program, index);
    const lw_tensor *tensor = &info.tensor;
    if (info.memory == LW_NO_INDEX)
        fail("tensor '%s' is an output that lies in the file, which cannot be exported", info.name);
    char start[32];
    snprintf(start, sizeof start, "%s_%u", kind, (unsigned)n);
    fprintf(out, "\n/* %s */\n#define %s_%s ((%s *)(void *)(", tensor_text(tensor), model->macro, start,
            lw_dtype_c_name(tensor->dtype));
    write_memory_name(out, model, info.memory);
    fprintf(out, " + %llu))\n",
            (unsigned long long)info.offset + (unsigned long long)tensor->storage.storage_offset_bytes);
    fprintf(out, "#define %s_%s_COUNT %llu\n#define %s_%s_NAME ", model->macro, start,
            (unsigned long long)facts_of(tensor).elements, model->macro, start);
    write_literal(out, info.name);
    fputc('\n', out);
    if (tensor->quant.scheme == LW_QUANT_PER_TENSOR && !tensor->quant.param_count)
        fprintf(out, "#define %s_%s_SCALE %#.9gf\n#define %s_%s_ZERO_POINT (%d)\n", model->macro, start,
                (double)(tensor->flags & LW_INVERSE_SCALE ? 1 / tensor->quant.scale : tensor->quant.scale),
                model->macro, start, (int)tensor->quant.zero_point);
}

void write_header(FILE *out, const exported *model) {
    const lw_program *program = model->program;
    const char *name = model->name, *macro = model->macro;
    fprintf(out,
            "/* Written by lanewise export, for %s. */\n#ifndef %s_EXPORTED_H\n#define %s_EXPORTED_H\n\n"
            "#include <stdint.h>\n\n#ifdef __cplusplus\nextern \"C\" {\n#endif\n\n",
            model->core->name, macro, macro);
    fprintf(out,
            "/* Sets the model's state to its first values. Call it before the first run. */\nvoid "
            "%s_reset(void);\n\n"
            "/* One inference, which may overwrite the inputs. Gives 0, or the lw_status of a layer that "
            "failed. */\n"
            "int %s_run(void);\n\n/* The same, a layer at a time and in order. */\nint %s_run_layer(unsigned "
            "index);\n"
            "#define %s_LAYERS %u\n\n",
            name, name, name, macro, (unsigned)program->command_count);
    fprintf(out,
            "/* Layers that have no routine. If there is none, no run can fail. */\n#define "
            "%s_GENERAL_LAYERS %u\n\n"
            "#define %s_ARENA_BYTES %llu\n#define %s_SCRATCH_BYTES %llu\n",
            macro, (unsigned)model->general_count, macro, (unsigned long long)program->regions[1].bytes,
            macro, (unsigned long long)model->scratch_bytes);
    for (uint32_t i = 0; i < program->memory_count; i++) {
        fputs("extern int8_t ", out);
        write_memory_name(out, model, i);
        fputs("[];\n", out);
    }
    for (uint32_t kind = LW_TENSOR_INPUT; kind <= LW_TENSOR_OUTPUT; kind++)
        for (uint32_t n = 0, index = 0; index < program->tensor_count; index++)
            if (tensor_of(program, index).kind == kind)
                write_end(out, model, kind == LW_TENSOR_INPUT ? "INPUT" : "OUTPUT", n++, index);
    fputs("\n#ifdef __cplusplus\n}\n#endif\n\n#endif\n", out);
}
