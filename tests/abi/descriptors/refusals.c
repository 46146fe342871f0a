/* Arguments that the functions on descriptors must refuse. */
#include "tests/abi/descriptors/common.h"

Test(refusals, of_views_and_layouts) {
    lw_tensor tensor = DENSE(LW_FP32, NULL, 2, 3);
    REFUSED(lw_broadcast(&tensor, 1, SIZES(3), &out, &error), LW_INVALID, "rank is 1, below the tensor's 2");
    REFUSED(lw_pad_to_nhwc(&tensor, 2, &out, &error), LW_INVALID, "side is 2");
    REFUSED(lw_from_sima((char[LW_SIMA_BYTES]){0}, LW_FP16, &out, &error), LW_INVALID, "dtype16 is 5");
    tensor = DENSE(LW_FP32, NULL, 6);
    REFUSED(lw_lay_out(&tensor, "NT_N_PACKED", NULL, &out, &error), LW_UNSUPPORTED, "needs the axes N and K");
    lw_set_packed(&tensor, NULL, 64);
    REFUSED(lw_to_sima(&tensor, &out, &error), LW_UNSUPPORTED, "has no packed weights");
    tensor.storage.storage_offset_bytes = 65;
    REFUSED(lw_query_tensor(&tensor, (lw_tensor_facts *)&out, &error), LW_INVALID,
            "storage_offset_bytes is 65, outside its storage of 64 bytes");
}

Test(refusals, of_vart_information) {
    const lw_vart_info good = {"INT8", "NC", {2, 3}, .rank = 2};
    lw_vart_info bad = good;
    OK(lw_from_vart(&good, NULL, &out, &error));
    bad.reserved[10] = 1;
    REFUSED(lw_from_vart(&bad, NULL, &out, &error), LW_INVALID, "info.reserved is not zero");
    bad = good, bad.rank = 9;
    REFUSED(lw_from_vart(&bad, NULL, &out, &error), LW_INVALID, "info.rank is 9");
    bad = good, bad.shape[1] = -3;
    REFUSED(lw_from_vart(&bad, NULL, &out, &error), LW_INVALID, "info.shape[1] is -3");
    bad = good, bad.strides[0] = -3;
    REFUSED(lw_from_vart(&bad, NULL, &out, &error), LW_INVALID, "info.strides[0] is -3");
}

Test(refusals, of_sparse_metadata) {
    const int32_t segments[] = {0, 1}, indices[] = {2}, order[] = {0, 1};
    const int8_t value = 7;
    const lw_sparse_level good = {LW_LEVEL_CSR, 0, {segments, 2, LW_INT32, 0}, {indices, 1, LW_INT32, 0}};
    const lw_tensor output = lw_vector(LW_INT8, &out, 4);
    lw_sparse_level level = good;
    const lw_sparsity whole = {&level, order, NULL, 1, 0, {0}};
    lw_sparsity sparsity;
    OK(lw_expand_sparse(&whole, &value, 1, &output, &error));
    CHECK(memcmp((char *)&out, "\0\0\7\0", 4) == 0);
#define SPOILED(text, change)                                                                                \
    level = good, sparsity = whole, (change);                                                                \
    REFUSED(lw_expand_sparse(&sparsity, &value, 1, &output, &error), LW_INVALID, text)
    SPOILED("sparsity.reserved is not zero", sparsity.reserved[3] = 1);
    SPOILED("sparsity has 2 levels and 0 block axes", sparsity.level_count = 2);
    SPOILED("traversal_order is NULL", sparsity.traversal_order = NULL);
    SPOILED("block_map is NULL", (sparsity.level_count = 2, sparsity.block_count = 1));
    SPOILED("levels[0].format is 2", level.format = 2);
    SPOILED("levels[0].segments.dtype must be", level.segments.dtype = LW_INT16);
    SPOILED("levels[0].indices.reserved is not zero", level.indices.reserved = 1);
    SPOILED("levels[0].indices.count is past the limit", level.indices.count = (size_t)INT32_MAX + 1);
    SPOILED("levels[0].segments.data is NULL", level.segments.data = NULL);
    SPOILED("levels[0].indices overlaps the output", level.indices.data = &out);
}
