/* The sizes, layouts, values and quantization of a recipe's tensors. Sums here may wrap: the library must
 * refuse whatever comes of that. */
#include "tests/dispatch/fuzz/recipe.h"

enum { DENSE, PERMUTED, SCATTERED, REPEATED, PADDED, TILED, REGION_SHIFT = 36 };

int64_t take_size(recipe *made) {
    source *input = made->input;
    if (made->wild && take_rarely(input, 4))
        return take_extreme(input);
    return TAKE_ONE(input, 1, 2, 3, 4, 5, 1, 2, 3, 6, 7, 8, 9, 12, 16, 17, 24, 32, 33, 65, 130);
}

shape take_shape(recipe *made, uint32_t least_rank) {
    shape form = {(uint32_t)TAKE_ONE(made->input, 2, 1, 3, 4, 2, 3, 0, 5, 8), {0}};
    form.rank = form.rank < least_rank ? least_rank : form.rank;
    for (uint32_t axis = 0; axis < form.rank; axis++)
        form.sizes[axis] =
            axis + 2 < form.rank && !made->wild ? 1 + take_below(made->input, 3) : take_size(made);
    return form;
}

uint32_t take_parameter(recipe *made, uint32_t usual_bound) {
    return made->wild && take_rarely(made->input, 6) ? (uint32_t)take_extreme(made->input)
                                                     : take_below(made->input, usual_bound);
}

float take_scale(recipe *made) {
    const uint32_t exponent =
        take_rarely(made->input, 16) ? take_below(made->input, 255) : 118 + take_below(made->input, 12);
    const uint32_t bits = exponent << 23 | take_below(made->input, 8) * 0x111111;
    float scale;
    memcpy(&scale, &bits, sizeof scale);
    return scale;
}

uint64_t add_region(recipe *made, void *data, uint64_t bytes) {
    REQUIRE(made->region_count < MOST_REGIONS);
    const uint64_t address = (uint64_t)(made->region_count + 1) << REGION_SHIFT;
    made->regions[made->region_count++] =
        (lw_region){.address = address, .bytes = data ? bytes : 0, .local = data, .writable = 1};
    return address;
}

void *local_of(const recipe *made, uint64_t address) {
    return address ? made->regions[(address >> REGION_SHIFT) - 1].local : NULL;
}

static void *room_for(uint64_t bytes) {
    return bytes <= MOST_REGION_BYTES ? fresh((size_t)bytes, 0) : NULL;
}

static void lay_out_strides(recipe *made, lw_tensor *tensor, int64_t kind, bool is_output) {
    source *input = made->input;
    const uint32_t rank = tensor->logical.rank, turn = kind == DENSE ? 0 : take_below(input, 16);
    lw_strided_view stored = tensor->logical;
    uint64_t step = lw_dtype_bytes(tensor->dtype);
    for (uint32_t i = 0; i < rank; i++) {
        const uint32_t axis = ((turn & 8 ? i : rank - 1 - i) + (turn & 4 ? turn : 0)) % rank;
        const uint64_t size = (uint64_t)stored.sizes[axis] + (kind == PADDED ? take_parameter(made, 4) : 0);
        stored.sizes[axis] = (int64_t)size;
        stored.strides_bytes[axis] = 0;
        if (!is_output && (size > 2048 || (kind == REPEATED && take_below(input, 2))))
            continue;
        step += kind == SCATTERED && (i || take_below(input, 2)) ? take_parameter(made, 5) : 0;
        stored.strides_bytes[axis] = (int64_t)(kind == SCATTERED && take_rarely(input, 3) ? 0 - step : step);
        step *= size ? size : 1;
    }
    tensor->storage = lw_strided(tensor->dtype, NULL, rank, stored.sizes, stored.strides_bytes).storage;
    *(kind == PADDED ? &tensor->physical.strided : &tensor->logical) = stored;
}

static void lay_out_tiles(recipe *made, lw_tensor *tensor) {
    source *input = made->input;
    const uint32_t rank = tensor->logical.rank, turn = take_below(input, 8);
    lw_tiled_view *tiles = &tensor->physical.tiled;
    *tiles = (lw_tiled_view){.rank = rank, .flags = take_below(input, 4) * LW_FULL_TILES};
    tiles->tile_align_bytes = take_below(input, 2) ? 16 : take_parameter(made, 8);
    for (uint32_t axis = 0; axis < rank; axis++) {
        tiles->tile_axis_order[axis] = (uint8_t)((axis + turn) % rank);
        tiles->tile_sizes[axis] = take_below(input, 2) ? take_size(made) : 0;
        tiles->inner_block[axis] = (uint8_t)TAKE_ONE(input, 0, 0, 0, 0, 0, 0, 0, 0, 2, 3, 4, 8, 16, 255);
    }
    tensor->physical_kind = LW_TILED;
    lw_tensor_facts facts = {0};
    lw_query_tensor(tensor, &facts, NULL);
    tensor->storage.nbytes = facts.bytes;
}

/* Random bits are mostly huge as sums or floats, so the top byte of each element may be tamed. */
static void fill_values(source *input, uint8_t *data, size_t bytes, uint32_t dtype) {
    const uint32_t choice = take_below(input, 256);
    const size_t width = lw_dtype_bytes(dtype);
    const bool is_float = is_float_dtype(dtype);
    fill_randomly(data, bytes, choice);
    for (size_t top = width - 1; choice % 2 && top < bytes; top += width) {
        data[top] = is_float ? (uint8_t)(0x40 + (data[top] & 0x83) - 1) : (uint8_t)((int8_t)data[top] / 32);
        if (dtype == LW_INT32)
            memset(data + top - 1, data[top] & 0x80 ? 0xff : 0, 2);
    }
}

static void add_tensor(recipe *made, lw_tensor *tensor, uint32_t dtype, const shape *form, bool is_output) {
    *tensor = lw_dense(dtype, NULL, form->rank, form->sizes);
    const int64_t kind = made->plain ? DENSE
                                     : TAKE_ONE(made->input, DENSE, DENSE, DENSE, PERMUTED, SCATTERED,
                                                REPEATED, PADDED, TILED);
    if (kind == TILED)
        lay_out_tiles(made, tensor);
    else
        lay_out_strides(made, tensor, kind, is_output);
    void *data = room_for(tensor->storage.nbytes);
    if (data)
        fill_values(made->input, data, (size_t)tensor->storage.nbytes, dtype);
    tensor->storage.addr = add_region(made, data, tensor->storage.nbytes);
    made->is_output[made->tensor_count] = is_output;
    made->tensors[made->tensor_count++] = tensor;
}

void add_input(recipe *made, lw_tensor *tensor, uint32_t dtype, shape form) {
    add_tensor(made, tensor, dtype, &form, false);
}

void add_output(recipe *made, lw_tensor *tensor, uint32_t dtype, shape form) {
    add_tensor(made, tensor, dtype, &form, true);
}

void add_output_like(recipe *made, lw_tensor *tensor, uint32_t dtype, const lw_tensor *input) {
    shape form = {input->logical.rank, {0}};
    memcpy(form.sizes, input->logical.sizes, sizeof form.sizes);
    add_output(made, tensor, dtype, form);
    if (lw_dtype_bytes(dtype) == lw_dtype_bytes(input->dtype) && take_rarely(made->input, 6)) {
        *tensor = *input;
        tensor->dtype = dtype;
        tensor->quant = (lw_quant){0};
    }
}

void quantize(recipe *made, lw_tensor *tensor, uint32_t scheme, uint32_t axis) {
    source *input = made->input;
    const lw_strided_view *form = &tensor->logical;
    const int32_t centre = tensor->dtype >= LW_UINT8 && tensor->dtype <= LW_UINT32 ? 128 : 0;
    const int32_t spread = (int32_t)TAKE_ONE(input, 0, 0, 3, -128, 127);
    tensor->quant = (lw_quant){
        .scheme = scheme, .quant_axis = axis, .scale = take_scale(made), .zero_point = centre + spread};
    tensor->flags = take_rarely(input, 8) ? LW_INVERSE_SCALE : 0;
    if (scheme == LW_QUANT_NONE || (scheme == LW_QUANT_PER_TENSOR && !axis && !take_rarely(input, 6)))
        return;
    uint32_t count = scheme == LW_QUANT_PER_AXIS ? (uint32_t)form->sizes[axis] : 1;
    for (uint32_t i = 0; scheme == LW_QUANT_PER_ROW && i + 1 < form->rank; i++)
        count *= (uint32_t)form->sizes[i];
    const uint64_t bytes = 4 * (uint64_t)count;
    float *scales = room_for(bytes);
    int32_t *zero_points = room_for(bytes);
    for (uint32_t i = 0; scales && i < count; i++) {
        scales[i] = tensor->quant.scale * (float)(4 + i % 5) / 8;
        zero_points[i] = centre + spread / (int32_t)(1 + i % 3);
    }
    tensor->quant.param_count = count;
    tensor->quant.scale_addr = add_region(made, scales, bytes);
    tensor->quant.zero_point_addr = take_rarely(input, 3) ? 0 : add_region(made, zero_points, bytes);
}

/* As lengths or positions, random bytes would nearly always be refused. */
void add_small_integers(recipe *made, lw_tensor *tensor, shape form) {
    const bool plain = made->plain, tame = !take_rarely(made->input, 8);
    const uint32_t dtype = take_below(made->input, 2) ? LW_INT32 : LW_INT64;
    made->plain |= tame;
    add_input(made, tensor, dtype, form);
    made->plain = plain;
    const lw_region *region = &made->regions[made->region_count - 1];
    const uint32_t first = take_below(made->input, 5);
    for (size_t i = 0, width = lw_dtype_bytes(dtype); tame && i < region->bytes; i++)
        ((uint8_t *)region->local)[i] = (uint8_t)(i % width ? 0 : first >> i / width % 3);
}
