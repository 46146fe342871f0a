#include "sample.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static void require(bool holds, const char *complaint, const char *detail) {
    if (holds)
        return;
    fprintf(stderr, "%s: %s\n", complaint, detail);
    abort();
}

const char *sample_path(const char *format, ...) {
    static char path[sizeof SAMPLES_FOLDER + 128] = SAMPLES_FOLDER "/";
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(path + sizeof SAMPLES_FOLDER, sizeof path - sizeof SAMPLES_FOLDER, format, arguments);
    va_end(arguments);
    return path;
}

uint8_t *read_file(guard_pool *pool, const char *path, size_t *bytes) {
    static uint8_t content[1 << 16];
    FILE *stream = fopen(path, "rb");
    require(stream, "cannot open", path);
    *bytes = fread(content, 1, sizeof content, stream);
    require(feof(stream), "cannot read all of", path);
    fclose(stream);
    return guard_copy(pool, content, *bytes, GUARD_END);
}

sample read_sample(guard_pool *pool, const char *path) {
    size_t bytes;
    uint8_t *file = read_file(pool, path, &bytes);
    sample_header header;
    require(bytes >= sizeof header, "there is no header in", path);
    memcpy(&header, file, sizeof header);
    require(bytes == sizeof header + header.block_bytes + header.input_bytes + header.output_bytes,
            "the header does not give the size of", path);
    uint8_t *block = file + sizeof header, *inputs = block + header.block_bytes;
    uint8_t *outputs = guard_alloc(pool, header.output_bytes, GUARD_END);
    return (sample){
        header,
        block,
        outputs,
        inputs + header.input_bytes,
        {{.address = INPUTS_ADDRESS, .bytes = header.input_bytes, .local = inputs},
         {.address = OUTPUTS_ADDRESS, .bytes = header.output_bytes, .local = outputs, .writable = 1}}};
}

lw_context with_regions(lw_context context, const sample *command) {
    context.regions = command->regions;
    context.region_count = command->regions[2].local ? 3 : 2;
    return context;
}

uint8_t *pack_sample(guard_pool *pool, const sample *layer, lw_context context, size_t *bytes) {
    const size_t block_bytes = layer->header.block_bytes;
    lw_info info;
    lw_error error;
    context = with_regions(context, layer);
    require(lw_query(&context, layer->block, block_bytes, &info, &error) == LW_OK, "query", error.message);
    *bytes = (size_t)info.packed_bytes;
    uint8_t *packed = guard_alloc(pool, *bytes, GUARD_END);
    require(lw_pack_weights(&context, layer->block, block_bytes, packed, *bytes, &error) == LW_OK, "packing",
            error.message);
    return packed;
}

void use_packed(sample *layer, const uint8_t *packed, size_t bytes) {
    uint8_t *place = layer->block + offsetof(lw_gemm_command, weights);
    lw_tensor weights;
    memcpy(&weights, place, sizeof weights);
    lw_set_packed(&weights, packed, bytes);
    weights.storage.addr = PACKED_ADDRESS;
    memcpy(place, &weights, sizeof weights);
    layer->regions[2] = (lw_region){.address = PACKED_ADDRESS, .bytes = bytes, .local = (void *)packed};
}
