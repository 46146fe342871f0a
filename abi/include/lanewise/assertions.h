/* The sizes and offsets that are the same on every target. A compiler or a flag that lays the structs out
 * differently fails here. */
#ifndef LANEWISE_ASSERTIONS_H
#define LANEWISE_ASSERTIONS_H

#include "attention.h"
#include "blocks.h"
#include "facts.h"
#include "interop.h"
#include "layers.h"
#include "mailbox.h"
#include "moves.h"
#include "packed.h"
#include "plan.h"
#include "preproc.h"
#include "recurrent.h"
#include "transformer.h"

#if defined(__cplusplus) && __cplusplus >= 201103L
#define LW_ASSERT(holds) static_assert(holds, #holds)
#elif defined(__STDC_VERSION__) && __STDC_VERSION__ >= 201112L
#define LW_ASSERT(holds) _Static_assert(holds, #holds)
#else
#define LW_ASSERT(holds) extern char lw_layout_is_right[(holds) ? 1 : -1]
#endif
#define LW_ASSERT_SIZE(type, bytes) LW_ASSERT(sizeof(type) == (bytes))
#define LW_ASSERT_OFFSET(type, field, offset) LW_ASSERT(offsetof(type, field) == (offset))
/* Two to five fields, of which the first is at `offset` and each other is `step` bytes further on. */
#define LW_ASSERT_RUN2(type, offset, step, a, b)                                                             \
    LW_ASSERT_OFFSET(type, a, offset);                                                                       \
    LW_ASSERT_OFFSET(type, b, (offset) + (step))
#define LW_ASSERT_RUN3(type, offset, step, a, b, c)                                                          \
    LW_ASSERT_OFFSET(type, a, offset);                                                                       \
    LW_ASSERT_RUN2(type, (offset) + (step), step, b, c)
#define LW_ASSERT_RUN4(type, offset, step, a, b, c, d)                                                       \
    LW_ASSERT_OFFSET(type, a, offset);                                                                       \
    LW_ASSERT_RUN3(type, (offset) + (step), step, b, c, d)
#define LW_ASSERT_RUN5(type, offset, step, a, b, c, d, e)                                                    \
    LW_ASSERT_OFFSET(type, a, offset);                                                                       \
    LW_ASSERT_RUN4(type, (offset) + (step), step, b, c, d, e)

LW_ASSERT_SIZE(lw_error, 256);

LW_ASSERT_SIZE(lw_storage, 40);
LW_ASSERT_RUN3(lw_storage, 0, 8, addr, nbytes, addr_space);
LW_ASSERT_RUN2(lw_storage, 20, 4, alignment_bytes, storage_offset_bytes);
LW_ASSERT_OFFSET(lw_storage, reserved0, 32);

LW_ASSERT_SIZE(lw_strided_view, 144);
LW_ASSERT_RUN2(lw_strided_view, 0, 4, rank, axis_semantics);
LW_ASSERT_RUN2(lw_strided_view, 12, 4, reserved0, sizes);
LW_ASSERT_OFFSET(lw_strided_view, strides_bytes, 80);

LW_ASSERT_SIZE(lw_tiled_view, 104);
LW_ASSERT_RUN2(lw_tiled_view, 0, 4, rank, axis_semantics);
LW_ASSERT_RUN3(lw_tiled_view, 12, 8, tile_axis_order, inner_block, reserved0);
LW_ASSERT_OFFSET(lw_tiled_view, tile_sizes, 32);
LW_ASSERT_RUN2(lw_tiled_view, 96, 4, tile_align_bytes, flags);

LW_ASSERT_SIZE(lw_physical_view, 144);

LW_ASSERT_SIZE(lw_quant, 40);
LW_ASSERT_RUN5(lw_quant, 0, 4, scheme, quant_axis, scale, zero_point, scale_addr);
LW_ASSERT_RUN2(lw_quant, 24, 8, zero_point_addr, param_count);
LW_ASSERT_OFFSET(lw_quant, reserved0, 36);

LW_ASSERT_SIZE(lw_tensor, 384);
LW_ASSERT_RUN5(lw_tensor, 0, 4, dtype, logical_kind, physical_kind, flags, storage);
LW_ASSERT_OFFSET(lw_tensor, logical, 56);
LW_ASSERT_OFFSET(lw_tensor, physical, 200);
LW_ASSERT_OFFSET(lw_tensor, quant, 344);

LW_ASSERT_SIZE(lw_header, 24);
LW_ASSERT_OFFSET(lw_header, abi_version, 0);
LW_ASSERT_OFFSET(lw_header, op_type, 2);
LW_ASSERT_RUN4(lw_header, 4, 4, flags, num_inputs, num_outputs, reserved);

LW_ASSERT_SIZE(lw_convert_command, 808);
LW_ASSERT_OFFSET(lw_convert_command, header, 0);
LW_ASSERT_RUN2(lw_convert_command, 24, 384, input, output);
LW_ASSERT_RUN3(lw_convert_command, 792, 4, round_mode, saturate_mode, reserved);

LW_ASSERT_SIZE(lw_tensor_list, 12304);
LW_ASSERT_RUN2(lw_tensor_list, 0, 4, count, reserved);
LW_ASSERT_OFFSET(lw_tensor_list, tensors, 16);

LW_ASSERT_SIZE(lw_dequant_params, 16);
LW_ASSERT_RUN3(lw_dequant_params, 0, 4, fp16_output, round_mode, reserved);

LW_ASSERT_SIZE(lw_detessdequant_command, 25144);
LW_ASSERT_OFFSET(lw_detessdequant_command, header, 0);
LW_ASSERT_OFFSET(lw_detessdequant_command, inputs, 24);
LW_ASSERT_OFFSET(lw_detessdequant_command, outputs, 12328);
LW_ASSERT_OFFSET(lw_detessdequant_command, params, 24632);

LW_ASSERT_SIZE(lw_gemm_command, 1960);
LW_ASSERT_OFFSET(lw_gemm_command, header, 0);
LW_ASSERT_RUN5(lw_gemm_command, 24, 384, input, weights, bias, multipliers, output);
LW_ASSERT_RUN4(lw_gemm_command, 1944, 4, requant, activation, min, max);

LW_ASSERT_SIZE(lw_conv_command, 2016);
LW_ASSERT_OFFSET(lw_conv_command, header, 0);
LW_ASSERT_RUN5(lw_conv_command, 24, 384, input, weights, bias, multipliers, output);
LW_ASSERT_RUN5(lw_conv_command, 1944, 4, requant, activation, min, max, groups);
LW_ASSERT_RUN5(lw_conv_command, 1964, 12, stride, dilation, pad_before, pad_after, reserved);

LW_ASSERT_SIZE(lw_requant_params, 16);
LW_ASSERT_RUN4(lw_requant_params, 0, 4, requant, activation, min, max);

LW_ASSERT_SIZE(lw_binary_command, 1200);
LW_ASSERT_OFFSET(lw_binary_command, header, 0);
LW_ASSERT_RUN3(lw_binary_command, 24, 384, a, b, output);
LW_ASSERT_RUN2(lw_binary_command, 1176, 16, params, function);
LW_ASSERT_OFFSET(lw_binary_command, reserved, 1196);

LW_ASSERT_SIZE(lw_pool_command, 872);
LW_ASSERT_OFFSET(lw_pool_command, header, 0);
LW_ASSERT_RUN2(lw_pool_command, 24, 384, input, output);
LW_ASSERT_RUN2(lw_pool_command, 792, 16, params, function);
LW_ASSERT_RUN5(lw_pool_command, 812, 12, window, stride, dilation, pad_before, pad_after);

LW_ASSERT_SIZE(lw_activation_command, 1184);
LW_ASSERT_OFFSET(lw_activation_command, header, 0);
LW_ASSERT_RUN3(lw_activation_command, 24, 384, input, table, output);
LW_ASSERT_RUN2(lw_activation_command, 1176, 4, function, reserved);

LW_ASSERT_SIZE(lw_softmax_command, 800);
LW_ASSERT_OFFSET(lw_softmax_command, header, 0);
LW_ASSERT_RUN2(lw_softmax_command, 24, 384, input, output);
LW_ASSERT_RUN2(lw_softmax_command, 792, 4, axis_from_last, beta);
LW_ASSERT_SIZE(lw_row_command, 808);
LW_ASSERT_RUN2(lw_row_command, 800, 4, function, reserved);
LW_ASSERT_SIZE(lw_reduce_command, 800);
LW_ASSERT_RUN2(lw_reduce_command, 24, 384, input, output);
LW_ASSERT_RUN2(lw_reduce_command, 792, 4, function, axes);

LW_ASSERT_SIZE(lw_dynamic_quantize_command, 792);
LW_ASSERT_OFFSET(lw_dynamic_quantize_command, header, 0);
LW_ASSERT_RUN2(lw_dynamic_quantize_command, 24, 384, input, output);

LW_ASSERT_SIZE(lw_fusion, 808);
LW_ASSERT_RUN2(lw_fusion, 0, 384, residual, table);
LW_ASSERT_RUN5(lw_fusion, 768, 4, result_scale, result_zero_point, sum_scale, sum_zero_point, sum_params);
LW_ASSERT_RUN2(lw_fusion, 800, 4, residual_first, function);

LW_ASSERT_SIZE(lw_fused_gemm_command, 2768);
LW_ASSERT_OFFSET(lw_fused_gemm_command, fusion, 1960);

LW_ASSERT_SIZE(lw_fused_conv_command, 2824);
LW_ASSERT_OFFSET(lw_fused_conv_command, fusion, 2016);

LW_ASSERT_SIZE(lw_transposed_conv_command, 2032);
LW_ASSERT_RUN2(lw_transposed_conv_command, 2016, 12, output_padding, reserved);

LW_ASSERT_SIZE(lw_preproc_command, 1656);
LW_ASSERT_OFFSET(lw_preproc_command, header, 0);
LW_ASSERT_RUN2(lw_preproc_command, 24, 384, input, output);
LW_ASSERT_RUN5(lw_preproc_command, 792, 4, crop_x, crop_y, crop_width, crop_height, resize_width);
LW_ASSERT_RUN4(lw_preproc_command, 812, 4, resize_height, color_in, color_out, normalize_scale);
LW_ASSERT_RUN2(lw_preproc_command, 840, 16, normalize_bias, interpolation);
LW_ASSERT_RUN5(lw_preproc_command, 860, 4, fit, yuv_matrix, yuv_range, fill, round_mode);
LW_ASSERT_RUN3(lw_preproc_command, 880, 4, yuv_gray, reserved, chroma);

LW_ASSERT_SIZE(lw_power_command, 1192);
LW_ASSERT_OFFSET(lw_power_command, exponent, 1184);

LW_ASSERT_SIZE(lw_norm_command, 2720);
LW_ASSERT_RUN5(lw_norm_command, 24, 384, input, residual, bias, gain, beta);
LW_ASSERT_RUN2(lw_norm_command, 1944, 384, output, sum);
LW_ASSERT_RUN2(lw_norm_command, 2712, 4, kind, epsilon);

LW_ASSERT_SIZE(lw_rotary_command, 1952);
LW_ASSERT_RUN5(lw_rotary_command, 24, 384, input, cos, sin, positions, output);
LW_ASSERT_RUN2(lw_rotary_command, 1944, 4, pairing, offset);

LW_ASSERT_SIZE(lw_gated_command, 1184);
LW_ASSERT_RUN3(lw_gated_command, 24, 384, gate, up, output);
LW_ASSERT_RUN2(lw_gated_command, 1176, 4, function, reserved);

LW_ASSERT_SIZE(lw_block_gemm_command, 2736);
LW_ASSERT_RUN5(lw_block_gemm_command, 24, 384, input, weights, scales, zero_points, bias);
LW_ASSERT_RUN2(lw_block_gemm_command, 1944, 384, residual, output);
LW_ASSERT_RUN5(lw_block_gemm_command, 2712, 4, format, block_length, activation, min, max);
LW_ASSERT_OFFSET(lw_block_gemm_command, function, 2732);

LW_ASSERT_SIZE(lw_block_lookup_command, 1952);
LW_ASSERT_RUN5(lw_block_lookup_command, 24, 384, indices, weights, scales, zero_points, output);
LW_ASSERT_RUN2(lw_block_lookup_command, 1944, 4, format, block_length);

LW_ASSERT_SIZE(lw_lstm_command, 2720);
LW_ASSERT_RUN3(lw_lstm_command, 24, 384, input, input_weights, recurrent_weights);
LW_ASSERT_RUN3(lw_lstm_command, 1176, 384, bias, output, hidden);
LW_ASSERT_RUN3(lw_lstm_command, 1944, 384, hidden, cell, cell_clip);
LW_ASSERT_SIZE(lw_svdf_command, 1944);
LW_ASSERT_RUN3(lw_svdf_command, 24, 384, features, weights, bias);
LW_ASSERT_RUN3(lw_svdf_command, 792, 384, bias, output, state);

LW_ASSERT_SIZE(lw_gather_command, 1192);
LW_ASSERT_RUN3(lw_gather_command, 24, 384, input, indices, output);
LW_ASSERT_RUN3(lw_gather_command, 1176, 4, axis, batch_axes, coordinates);

LW_ASSERT_SIZE(lw_resize_command, 808);
LW_ASSERT_RUN2(lw_resize_command, 24, 384, input, output);
LW_ASSERT_RUN3(lw_resize_command, 792, 4, interpolation, align_corners, half_pixel_centers);

LW_ASSERT_SIZE(lw_attention_command, 3496);
LW_ASSERT_RUN5(lw_attention_command, 24, 384, query, key, value, mask, past_lengths);
LW_ASSERT_RUN4(lw_attention_command, 1944, 384, key_lengths, output, key_cache, value_cache);
LW_ASSERT_RUN4(lw_attention_command, 3480, 4, scale, causal, window, past_length);

LW_ASSERT_SIZE(lw_info, 128);
LW_ASSERT_RUN3(lw_info, 0, 8, scratch_bytes, packed_bytes, kernel);
LW_ASSERT_RUN4(lw_info, 64, 8, flags, work, prepared_bytes, reserved);

LW_ASSERT_SIZE(lw_tensor_facts, 128);
LW_ASSERT_SIZE(lw_step, 64);
LW_ASSERT_SIZE(lw_vart_info, 256);
LW_ASSERT_SIZE(lw_request, 16);

LW_ASSERT_SIZE(lw_reply, 320);
LW_ASSERT_OFFSET(lw_reply, values, 32);
LW_ASSERT_OFFSET(lw_reply, error, 64);

LW_ASSERT_SIZE(lw_packed_info, 80);
LW_ASSERT_SIZE(lw_buffer, 64);
LW_ASSERT_SIZE(lw_arena, 64);

#undef LW_ASSERT_RUN5
#undef LW_ASSERT_RUN4
#undef LW_ASSERT_RUN3
#undef LW_ASSERT_RUN2
#undef LW_ASSERT_OFFSET
#undef LW_ASSERT_SIZE
#undef LW_ASSERT

#endif
