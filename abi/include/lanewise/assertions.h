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
#include "packed.h"
#include "plan.h"
#include "preproc.h"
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

LW_ASSERT_SIZE(lw_error, 256);

LW_ASSERT_SIZE(lw_storage, 40);
LW_ASSERT_OFFSET(lw_storage, addr, 0);
LW_ASSERT_OFFSET(lw_storage, nbytes, 8);
LW_ASSERT_OFFSET(lw_storage, addr_space, 16);
LW_ASSERT_OFFSET(lw_storage, alignment_bytes, 20);
LW_ASSERT_OFFSET(lw_storage, storage_offset_bytes, 24);
LW_ASSERT_OFFSET(lw_storage, reserved0, 32);

LW_ASSERT_SIZE(lw_strided_view, 144);
LW_ASSERT_OFFSET(lw_strided_view, rank, 0);
LW_ASSERT_OFFSET(lw_strided_view, axis_semantics, 4);
LW_ASSERT_OFFSET(lw_strided_view, reserved0, 12);
LW_ASSERT_OFFSET(lw_strided_view, sizes, 16);
LW_ASSERT_OFFSET(lw_strided_view, strides_bytes, 80);

LW_ASSERT_SIZE(lw_tiled_view, 104);
LW_ASSERT_OFFSET(lw_tiled_view, rank, 0);
LW_ASSERT_OFFSET(lw_tiled_view, axis_semantics, 4);
LW_ASSERT_OFFSET(lw_tiled_view, tile_axis_order, 12);
LW_ASSERT_OFFSET(lw_tiled_view, inner_block, 20);
LW_ASSERT_OFFSET(lw_tiled_view, reserved0, 28);
LW_ASSERT_OFFSET(lw_tiled_view, tile_sizes, 32);
LW_ASSERT_OFFSET(lw_tiled_view, tile_align_bytes, 96);
LW_ASSERT_OFFSET(lw_tiled_view, flags, 100);

LW_ASSERT_SIZE(lw_physical_view, 144);

LW_ASSERT_SIZE(lw_quant, 40);
LW_ASSERT_OFFSET(lw_quant, scheme, 0);
LW_ASSERT_OFFSET(lw_quant, quant_axis, 4);
LW_ASSERT_OFFSET(lw_quant, scale, 8);
LW_ASSERT_OFFSET(lw_quant, zero_point, 12);
LW_ASSERT_OFFSET(lw_quant, scale_addr, 16);
LW_ASSERT_OFFSET(lw_quant, zero_point_addr, 24);
LW_ASSERT_OFFSET(lw_quant, param_count, 32);
LW_ASSERT_OFFSET(lw_quant, reserved0, 36);

LW_ASSERT_SIZE(lw_tensor, 384);
LW_ASSERT_OFFSET(lw_tensor, dtype, 0);
LW_ASSERT_OFFSET(lw_tensor, logical_kind, 4);
LW_ASSERT_OFFSET(lw_tensor, physical_kind, 8);
LW_ASSERT_OFFSET(lw_tensor, flags, 12);
LW_ASSERT_OFFSET(lw_tensor, storage, 16);
LW_ASSERT_OFFSET(lw_tensor, logical, 56);
LW_ASSERT_OFFSET(lw_tensor, physical, 200);
LW_ASSERT_OFFSET(lw_tensor, quant, 344);

LW_ASSERT_SIZE(lw_header, 24);
LW_ASSERT_OFFSET(lw_header, abi_version, 0);
LW_ASSERT_OFFSET(lw_header, op_type, 2);
LW_ASSERT_OFFSET(lw_header, flags, 4);
LW_ASSERT_OFFSET(lw_header, num_inputs, 8);
LW_ASSERT_OFFSET(lw_header, num_outputs, 12);
LW_ASSERT_OFFSET(lw_header, reserved, 16);

LW_ASSERT_SIZE(lw_convert_command, 808);
LW_ASSERT_OFFSET(lw_convert_command, header, 0);
LW_ASSERT_OFFSET(lw_convert_command, input, 24);
LW_ASSERT_OFFSET(lw_convert_command, output, 408);
LW_ASSERT_OFFSET(lw_convert_command, round_mode, 792);
LW_ASSERT_OFFSET(lw_convert_command, saturate_mode, 796);
LW_ASSERT_OFFSET(lw_convert_command, reserved, 800);

LW_ASSERT_SIZE(lw_tensor_list, 12304);
LW_ASSERT_OFFSET(lw_tensor_list, count, 0);
LW_ASSERT_OFFSET(lw_tensor_list, reserved, 4);
LW_ASSERT_OFFSET(lw_tensor_list, tensors, 16);

LW_ASSERT_SIZE(lw_dequant_params, 16);
LW_ASSERT_OFFSET(lw_dequant_params, fp16_output, 0);
LW_ASSERT_OFFSET(lw_dequant_params, round_mode, 4);
LW_ASSERT_OFFSET(lw_dequant_params, reserved, 8);

LW_ASSERT_SIZE(lw_detessdequant_command, 25144);
LW_ASSERT_OFFSET(lw_detessdequant_command, header, 0);
LW_ASSERT_OFFSET(lw_detessdequant_command, inputs, 24);
LW_ASSERT_OFFSET(lw_detessdequant_command, outputs, 12328);
LW_ASSERT_OFFSET(lw_detessdequant_command, params, 24632);

LW_ASSERT_SIZE(lw_gemm_command, 1960);
LW_ASSERT_OFFSET(lw_gemm_command, header, 0);
LW_ASSERT_OFFSET(lw_gemm_command, input, 24);
LW_ASSERT_OFFSET(lw_gemm_command, weights, 408);
LW_ASSERT_OFFSET(lw_gemm_command, bias, 792);
LW_ASSERT_OFFSET(lw_gemm_command, multipliers, 1176);
LW_ASSERT_OFFSET(lw_gemm_command, output, 1560);
LW_ASSERT_OFFSET(lw_gemm_command, requant, 1944);
LW_ASSERT_OFFSET(lw_gemm_command, activation, 1948);
LW_ASSERT_OFFSET(lw_gemm_command, min, 1952);
LW_ASSERT_OFFSET(lw_gemm_command, max, 1956);

LW_ASSERT_SIZE(lw_conv_command, 2016);
LW_ASSERT_OFFSET(lw_conv_command, header, 0);
LW_ASSERT_OFFSET(lw_conv_command, input, 24);
LW_ASSERT_OFFSET(lw_conv_command, weights, 408);
LW_ASSERT_OFFSET(lw_conv_command, bias, 792);
LW_ASSERT_OFFSET(lw_conv_command, multipliers, 1176);
LW_ASSERT_OFFSET(lw_conv_command, output, 1560);
LW_ASSERT_OFFSET(lw_conv_command, requant, 1944);
LW_ASSERT_OFFSET(lw_conv_command, activation, 1948);
LW_ASSERT_OFFSET(lw_conv_command, min, 1952);
LW_ASSERT_OFFSET(lw_conv_command, max, 1956);
LW_ASSERT_OFFSET(lw_conv_command, groups, 1960);
LW_ASSERT_OFFSET(lw_conv_command, stride, 1964);
LW_ASSERT_OFFSET(lw_conv_command, dilation, 1976);
LW_ASSERT_OFFSET(lw_conv_command, pad_before, 1988);
LW_ASSERT_OFFSET(lw_conv_command, pad_after, 2000);
LW_ASSERT_OFFSET(lw_conv_command, reserved, 2012);

LW_ASSERT_SIZE(lw_requant_params, 16);
LW_ASSERT_OFFSET(lw_requant_params, requant, 0);
LW_ASSERT_OFFSET(lw_requant_params, activation, 4);
LW_ASSERT_OFFSET(lw_requant_params, min, 8);
LW_ASSERT_OFFSET(lw_requant_params, max, 12);

LW_ASSERT_SIZE(lw_binary_command, 1200);
LW_ASSERT_OFFSET(lw_binary_command, header, 0);
LW_ASSERT_OFFSET(lw_binary_command, a, 24);
LW_ASSERT_OFFSET(lw_binary_command, b, 408);
LW_ASSERT_OFFSET(lw_binary_command, output, 792);
LW_ASSERT_OFFSET(lw_binary_command, params, 1176);
LW_ASSERT_OFFSET(lw_binary_command, function, 1192);
LW_ASSERT_OFFSET(lw_binary_command, reserved, 1196);

LW_ASSERT_SIZE(lw_pool_command, 872);
LW_ASSERT_OFFSET(lw_pool_command, header, 0);
LW_ASSERT_OFFSET(lw_pool_command, input, 24);
LW_ASSERT_OFFSET(lw_pool_command, output, 408);
LW_ASSERT_OFFSET(lw_pool_command, params, 792);
LW_ASSERT_OFFSET(lw_pool_command, function, 808);
LW_ASSERT_OFFSET(lw_pool_command, window, 812);
LW_ASSERT_OFFSET(lw_pool_command, stride, 824);
LW_ASSERT_OFFSET(lw_pool_command, dilation, 836);
LW_ASSERT_OFFSET(lw_pool_command, pad_before, 848);
LW_ASSERT_OFFSET(lw_pool_command, pad_after, 860);

LW_ASSERT_SIZE(lw_activation_command, 1184);
LW_ASSERT_OFFSET(lw_activation_command, header, 0);
LW_ASSERT_OFFSET(lw_activation_command, input, 24);
LW_ASSERT_OFFSET(lw_activation_command, table, 408);
LW_ASSERT_OFFSET(lw_activation_command, output, 792);
LW_ASSERT_OFFSET(lw_activation_command, function, 1176);
LW_ASSERT_OFFSET(lw_activation_command, reserved, 1180);

LW_ASSERT_SIZE(lw_softmax_command, 800);
LW_ASSERT_OFFSET(lw_softmax_command, header, 0);
LW_ASSERT_OFFSET(lw_softmax_command, input, 24);
LW_ASSERT_OFFSET(lw_softmax_command, output, 408);
LW_ASSERT_OFFSET(lw_softmax_command, axis_from_last, 792);
LW_ASSERT_OFFSET(lw_softmax_command, beta, 796);

LW_ASSERT_SIZE(lw_dynamic_quantize_command, 792);
LW_ASSERT_OFFSET(lw_dynamic_quantize_command, header, 0);
LW_ASSERT_OFFSET(lw_dynamic_quantize_command, input, 24);
LW_ASSERT_OFFSET(lw_dynamic_quantize_command, output, 408);

LW_ASSERT_SIZE(lw_fusion, 808);
LW_ASSERT_OFFSET(lw_fusion, residual, 0);
LW_ASSERT_OFFSET(lw_fusion, table, 384);
LW_ASSERT_OFFSET(lw_fusion, result_scale, 768);
LW_ASSERT_OFFSET(lw_fusion, result_zero_point, 772);
LW_ASSERT_OFFSET(lw_fusion, sum_scale, 776);
LW_ASSERT_OFFSET(lw_fusion, sum_zero_point, 780);
LW_ASSERT_OFFSET(lw_fusion, sum_params, 784);
LW_ASSERT_OFFSET(lw_fusion, residual_first, 800);
LW_ASSERT_OFFSET(lw_fusion, function, 804);

LW_ASSERT_SIZE(lw_fused_gemm_command, 2768);
LW_ASSERT_OFFSET(lw_fused_gemm_command, fusion, 1960);

LW_ASSERT_SIZE(lw_fused_conv_command, 2824);
LW_ASSERT_OFFSET(lw_fused_conv_command, fusion, 2016);

LW_ASSERT_SIZE(lw_transposed_conv_command, 2032);
LW_ASSERT_OFFSET(lw_transposed_conv_command, output_padding, 2016);
LW_ASSERT_OFFSET(lw_transposed_conv_command, reserved, 2028);

LW_ASSERT_SIZE(lw_preproc_command, 1656);
LW_ASSERT_OFFSET(lw_preproc_command, header, 0);
LW_ASSERT_OFFSET(lw_preproc_command, input, 24);
LW_ASSERT_OFFSET(lw_preproc_command, output, 408);
LW_ASSERT_OFFSET(lw_preproc_command, crop_x, 792);
LW_ASSERT_OFFSET(lw_preproc_command, crop_y, 796);
LW_ASSERT_OFFSET(lw_preproc_command, crop_width, 800);
LW_ASSERT_OFFSET(lw_preproc_command, crop_height, 804);
LW_ASSERT_OFFSET(lw_preproc_command, resize_width, 808);
LW_ASSERT_OFFSET(lw_preproc_command, resize_height, 812);
LW_ASSERT_OFFSET(lw_preproc_command, color_in, 816);
LW_ASSERT_OFFSET(lw_preproc_command, color_out, 820);
LW_ASSERT_OFFSET(lw_preproc_command, normalize_scale, 824);
LW_ASSERT_OFFSET(lw_preproc_command, normalize_bias, 840);
LW_ASSERT_OFFSET(lw_preproc_command, interpolation, 856);
LW_ASSERT_OFFSET(lw_preproc_command, fit, 860);
LW_ASSERT_OFFSET(lw_preproc_command, yuv_matrix, 864);
LW_ASSERT_OFFSET(lw_preproc_command, yuv_range, 868);
LW_ASSERT_OFFSET(lw_preproc_command, fill, 872);
LW_ASSERT_OFFSET(lw_preproc_command, round_mode, 876);
LW_ASSERT_OFFSET(lw_preproc_command, yuv_gray, 880);
LW_ASSERT_OFFSET(lw_preproc_command, reserved, 884);
LW_ASSERT_OFFSET(lw_preproc_command, chroma, 888);

LW_ASSERT_SIZE(lw_power_command, 1192);
LW_ASSERT_OFFSET(lw_power_command, exponent, 1184);

LW_ASSERT_SIZE(lw_norm_command, 2720);
LW_ASSERT_OFFSET(lw_norm_command, input, 24);
LW_ASSERT_OFFSET(lw_norm_command, residual, 408);
LW_ASSERT_OFFSET(lw_norm_command, bias, 792);
LW_ASSERT_OFFSET(lw_norm_command, gain, 1176);
LW_ASSERT_OFFSET(lw_norm_command, beta, 1560);
LW_ASSERT_OFFSET(lw_norm_command, output, 1944);
LW_ASSERT_OFFSET(lw_norm_command, sum, 2328);
LW_ASSERT_OFFSET(lw_norm_command, kind, 2712);
LW_ASSERT_OFFSET(lw_norm_command, epsilon, 2716);

LW_ASSERT_SIZE(lw_rotary_command, 1952);
LW_ASSERT_OFFSET(lw_rotary_command, input, 24);
LW_ASSERT_OFFSET(lw_rotary_command, cos, 408);
LW_ASSERT_OFFSET(lw_rotary_command, sin, 792);
LW_ASSERT_OFFSET(lw_rotary_command, positions, 1176);
LW_ASSERT_OFFSET(lw_rotary_command, output, 1560);
LW_ASSERT_OFFSET(lw_rotary_command, pairing, 1944);
LW_ASSERT_OFFSET(lw_rotary_command, offset, 1948);

LW_ASSERT_SIZE(lw_gated_command, 1184);
LW_ASSERT_OFFSET(lw_gated_command, gate, 24);
LW_ASSERT_OFFSET(lw_gated_command, up, 408);
LW_ASSERT_OFFSET(lw_gated_command, output, 792);
LW_ASSERT_OFFSET(lw_gated_command, function, 1176);
LW_ASSERT_OFFSET(lw_gated_command, reserved, 1180);

LW_ASSERT_SIZE(lw_block_gemm_command, 2736);
LW_ASSERT_OFFSET(lw_block_gemm_command, input, 24);
LW_ASSERT_OFFSET(lw_block_gemm_command, weights, 408);
LW_ASSERT_OFFSET(lw_block_gemm_command, scales, 792);
LW_ASSERT_OFFSET(lw_block_gemm_command, zero_points, 1176);
LW_ASSERT_OFFSET(lw_block_gemm_command, bias, 1560);
LW_ASSERT_OFFSET(lw_block_gemm_command, residual, 1944);
LW_ASSERT_OFFSET(lw_block_gemm_command, output, 2328);
LW_ASSERT_OFFSET(lw_block_gemm_command, format, 2712);
LW_ASSERT_OFFSET(lw_block_gemm_command, block_length, 2716);
LW_ASSERT_OFFSET(lw_block_gemm_command, activation, 2720);
LW_ASSERT_OFFSET(lw_block_gemm_command, min, 2724);
LW_ASSERT_OFFSET(lw_block_gemm_command, max, 2728);
LW_ASSERT_OFFSET(lw_block_gemm_command, function, 2732);

LW_ASSERT_SIZE(lw_block_lookup_command, 1952);
LW_ASSERT_OFFSET(lw_block_lookup_command, indices, 24);
LW_ASSERT_OFFSET(lw_block_lookup_command, weights, 408);
LW_ASSERT_OFFSET(lw_block_lookup_command, scales, 792);
LW_ASSERT_OFFSET(lw_block_lookup_command, zero_points, 1176);
LW_ASSERT_OFFSET(lw_block_lookup_command, output, 1560);
LW_ASSERT_OFFSET(lw_block_lookup_command, format, 1944);
LW_ASSERT_OFFSET(lw_block_lookup_command, block_length, 1948);

LW_ASSERT_SIZE(lw_attention_command, 3496);
LW_ASSERT_OFFSET(lw_attention_command, query, 24);
LW_ASSERT_OFFSET(lw_attention_command, key, 408);
LW_ASSERT_OFFSET(lw_attention_command, value, 792);
LW_ASSERT_OFFSET(lw_attention_command, mask, 1176);
LW_ASSERT_OFFSET(lw_attention_command, past_lengths, 1560);
LW_ASSERT_OFFSET(lw_attention_command, key_lengths, 1944);
LW_ASSERT_OFFSET(lw_attention_command, output, 2328);
LW_ASSERT_OFFSET(lw_attention_command, key_cache, 2712);
LW_ASSERT_OFFSET(lw_attention_command, value_cache, 3096);
LW_ASSERT_OFFSET(lw_attention_command, scale, 3480);
LW_ASSERT_OFFSET(lw_attention_command, causal, 3484);
LW_ASSERT_OFFSET(lw_attention_command, window, 3488);
LW_ASSERT_OFFSET(lw_attention_command, past_length, 3492);

LW_ASSERT_SIZE(lw_info, 128);
LW_ASSERT_OFFSET(lw_info, scratch_bytes, 0);
LW_ASSERT_OFFSET(lw_info, packed_bytes, 8);
LW_ASSERT_OFFSET(lw_info, kernel, 16);
LW_ASSERT_OFFSET(lw_info, flags, 64);
LW_ASSERT_OFFSET(lw_info, work, 72);
LW_ASSERT_OFFSET(lw_info, prepared_bytes, 80);
LW_ASSERT_OFFSET(lw_info, reserved, 88);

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

#undef LW_ASSERT_OFFSET
#undef LW_ASSERT_SIZE
#undef LW_ASSERT

#endif
