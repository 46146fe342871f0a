/* What makes any descriptor bad. */
#include "tests/abi/commands/sample.h"

#include <math.h>

#define RESET reset_gemm

static lw_tensor *const input = &s.command.input, *const weights = &s.command.weights,
                        *const output = &s.command.output;

Test(descriptor, kinds_and_flags) {
    REFUSED("gemm: input.dtype is 0 (absent), but the tensor is required", input->dtype = LW_ABSENT);
    REFUSED("weights.dtype is 10, which is no known dtype", weights->dtype = 10);
    REFUSED("bias.dtype is 4294967295", s.command.bias.dtype = UINT32_MAX);
    REFUSED("output.logical_kind is 1, but must be 0", output->logical_kind = LW_TILED);
    REFUSED("input.physical_kind is 3", input->physical_kind = 3);
    REFUSED("input.physical_kind is 2 (opaque), but only weights can be packed",
            input->physical_kind = LW_OPAQUE);
    REFUSED("output.physical_kind is 2 (opaque)", output->physical_kind = LW_OPAQUE);
    REFUSED("input.flags has the unknown bits 0x1", input->flags = LW_INVERSE_SCALE | 1);
}

Test(descriptor, shape) {
    REFUSED("input.rank is 9, but the most is 8", input->logical.rank = 9);
    REFUSED("input.logical.reserved0 is not zero", input->logical.reserved0[3] = 1);
    REFUSED("weights.sizes[0] is -1", weights->logical.sizes[0] = -1);
    REFUSED("input.sizes[1] is 9223372036854775807", input->logical.sizes[1] = INT64_MAX);
    REFUSED("input.sizes multiply to more than",
            input->logical.sizes[0] = input->logical.sizes[1] = 1LL << 32);
    REFUSED("output.axis_semantics[1] is 6", output->logical.axis_semantics[1] = 6);
    ACCEPTED(output->logical.axis_semantics[2] = 6, output->logical.sizes[2] = -1);
}

Test(descriptor, storage) {
    REFUSED("output reaches byte 8, past its storage of 7 bytes", output->storage.nbytes = 7);
    REFUSED("output reaches byte 9, past its storage of 8 bytes", output->storage.storage_offset_bytes = 1);
    REFUSED("input reaches byte -1, before its storage", input->storage.storage_offset_bytes = -1);
    REFUSED("input reaches byte -3, before its storage", input->logical.strides_bytes[0] = -3);
    REFUSED("outside any storage", input->storage.storage_offset_bytes = INT64_MIN);
    REFUSED("outside any storage", input->storage.storage_offset_bytes = INT64_MAX,
            input->storage.nbytes = UINT64_MAX);
    REFUSED("input spans more than the limit", input->logical.strides_bytes[1] = INT64_MIN);
    REFUSED("input spans more than the limit", input->logical.strides_bytes[1] = INT64_MAX);
    REFUSED("input.storage.addr_space is 2", input->storage.addr_space = 2);
    REFUSED("input.storage.reserved0 is not zero", input->storage.reserved0 = 1ULL << 40);
    REFUSED("alignment_bytes is 3, which is not a power of two", input->storage.alignment_bytes = 3);
    REFUSED("not a multiple of alignment_bytes, 2", input->storage.alignment_bytes = 2,
            input->storage.addr |= 1);
    ACCEPTED(s.command.bias.storage.alignment_bytes = 4, input->storage.addr_space = LW_SPACE_PHYS);
    REFUSED_ON_EXECUTION("input.storage.addr is 0, which is never memory", input->storage.addr = 0);
    REFUSED_ON_EXECUTION("output.storage.addr is 0", output->storage.addr = 0);
    REFUSED_ON_EXECUTION("pass the end of the address space", input->storage.addr = UINT64_MAX - 2);
}

Test(descriptor, physical_view) {
    lw_strided_view *view = &output->physical.strided;
    REFUSED("output.physical.rank is 1, but must be 0 or the logical rank, 2", view->rank = 1);
    REFUSED("output.physical.sizes[1] is 3, below the logical size 4", *view = output->logical,
            view->sizes[1] = 3);
    REFUSED("output reaches byte 12, past its storage of 8", *view = output->logical, view->sizes[0] = 3);
    REFUSED("output.physical.reserved0 is not zero", *view = output->logical, view->reserved0[0] = 1);
}

static lw_tiled_view *tile_output(void) {
    output->physical_kind = LW_TILED;
    output->physical.tiled = (lw_tiled_view){.rank = 2, .tile_sizes = {2, 3}};
    return &output->physical.tiled;
}

Test(descriptor, tiled_view) {
    ACCEPTED(tile_output());
    ACCEPTED(tile_output()->tile_sizes[0] = INT64_MAX);
    REFUSED("output.physical.rank is 0, but a tiled view has the logical rank, 2", tile_output()->rank = 0);
    REFUSED("output.tile_sizes[1] is -1", tile_output()->tile_sizes[1] = -1);
    REFUSED("output.tile_axis_order[0] is 2", tile_output()->tile_axis_order[0] = 2);
    REFUSED("must name each of 2 axes once", memset(tile_output()->tile_axis_order, 1, 2));
    REFUSED("output.physical.flags has the unknown bits 0x1", tile_output()->flags = 1);
    REFUSED("output.physical.reserved0 is not zero", tile_output()->reserved0[1] = 1);
    REFUSED("output reaches byte 12, past", tile_output()->flags = LW_FULL_TILES);
    REFUSED("output reaches byte 32, past", tile_output()->tile_align_bytes = 16);
    REFUSED("output reaches byte 16, past", tile_output()->inner_block[1] = 4);
    REFUSED("output spans more than the limit", tile_output()->flags = LW_FULL_TILES,
            output->physical.tiled.tile_sizes[0] = INT64_MAX);
}

Test(descriptor, quantization) {
    REFUSED("input.quant.scheme is 3", input->quant.scheme = 3);
    REFUSED("input.quant.reserved0 is not zero", input->quant.reserved0 = 1);
    REFUSED("input.quant.scale is 0, but a scale must be finite and positive", input->quant.scale = 0);
    REFUSED("input.quant.scale is -0.5", input->quant.scale = -0.5F);
    REFUSED("output.quant.scale is inf", output->quant.scale = INFINITY);
    REFUSED("output.quant.scale is nan", output->quant.scale = NAN);
    REFUSED("input.quant.zero_point is -1, which does not fit uint8", input->quant.zero_point = -1);
    REFUSED("output.quant.zero_point is 256", output->quant.zero_point = 256);
    REFUSED("input.quant.param_count is 2, but per tensor it is 0 or 1", input->quant.param_count = 2);
    REFUSED("weights.quant.quant_axis is 2, but the rank is 2", weights->quant.quant_axis = 2);
    REFUSED("weights.quant.param_count is 3, but axis 1 has size 4", weights->quant.param_count = 3);
    REFUSED("input.quant.param_count is 0, but the tensor has 2 rows",
            input->quant.scheme = LW_QUANT_PER_ROW);
    REFUSED("only integers are quantized", set_plain_output(LW_FP32), lw_set_scale(output, 1, 0));
}

Test(descriptor, quantization_behind_addresses) {
    REFUSED_ON_EXECUTION("weights.quant.scale_addr is 0, which is never memory",
                         weights->quant.scale_addr = 0);
    REFUSED_ON_EXECUTION("weights.quant.scale_addr[3] is -1, but", s.data.scales[3] = -1);
    REFUSED_ON_EXECUTION("weights.quant.scale_addr[3] is 0, but", s.data.scales[3] = 0,
                         weights->flags = LW_INVERSE_SCALE);
    REFUSED_ON_EXECUTION("weights.quant.scale_addr[0] is nan", s.data.scales[0] = -NAN);
    REFUSED_ON_EXECUTION("weights.quant.scale_addr[1] is inf", s.data.scales[1] = INFINITY);
    REFUSED_ON_EXECUTION("weights.quant.zero_point_addr[2] is 128, which does not fit int8",
                         s.data.zero_points[2] = 128);
    REFUSED_ON_EXECUTION("input.quant.scale_addr[0] is -1", s.data.scales[7] = -1,
                         input->quant.param_count = 1,
                         input->quant.scale_addr = (uintptr_t)&s.data.scales[7]);
    ACCEPTED(s.data.scales[4] = 0, s.data.zero_points[4] = 1000);
    ACCEPTED(s.data.scales[0] = 1e-45F);
}
