/* Gathering and resizing. */
#include "call.h"

FUNCTION(gather, input, indices, axis, batch_axes, points, out) {
    const lw_tensor input = read_array(self, "input", given->input);
    const lw_tensor indices = read_array(self, "indices", given->indices);
    const uint32_t axis = read_axis("axis", given->axis, input.logical.rank),
                   index_rank = indices.logical.rank;
    lw_gather_command command = lw_make_gather(&input, axis, &indices, &input);
    const bool points = read_flag(given->points);
    const int64_t depth = !points ? 1 : index_rank ? indices.logical.sizes[index_rank - 1] : 0;
    if (!failed() && (depth < 1 || depth > input.logical.rank - axis))
        return refuse(PyExc_ValueError, "with points, the last size of indices must be from 1 to %u",
                      input.logical.rank - axis);
    command.coordinates = points ? (uint32_t)depth : 0;
    command.batch_axes = (uint32_t)read_integer("batch_axes", given->batch_axes, 0, index_rank - points);
    const uint32_t rank = input.logical.rank - (uint32_t)depth + index_rank - points - command.batch_axes;
    if (failed() || rank > LW_MAX_RANK)
        return refuse(PyExc_ValueError, "the output would have %u axes, but the most is 8", rank);
    int64_t sizes[LW_MAX_RANK];
    command.output.logical.rank = rank;
    infer_sizes(&command, sizeof command, sizes);
    const output result = read_output(self, given->out, Py_None, given->input, input.dtype, rank, sizes);
    command.output = result.tensor;
    execute(&command, sizeof command);
    return result.array;
}

FUNCTION(resize, input, size, method, align_corners, half_pixel_centers, out) {
    static const char *const methods[] = {[LW_RESIZE_NEAREST] = "nearest", [LW_RESIZE_BILINEAR] = "bilinear"};
    const lw_tensor input = read_array(self, "input", given->input);
    uint32_t image[2] = {0};
    read_integers(self, "size", given->size, "axes", 2, 0, 1 << 20, image);
    const int64_t sizes[] = {input.logical.sizes[0], image[0], image[1],
                             input.logical.rank == 4 ? input.logical.sizes[3] : 0};
    const output result = read_output(self, given->out, Py_None, given->input, input.dtype, 4, sizes);
    const int64_t *found = result.tensor.logical.sizes;
    if (!failed() && (found[1] != image[0] || found[2] != image[1]))
        return refuse(PyExc_ValueError, "out must have the height and width of size, %R", given->size);
    lw_resize_command command = lw_make_resize(
        read_choice("method", given->method, methods, COUNT_OF(methods)), &input, &result.tensor);
    command.align_corners = read_flag(given->align_corners);
    command.half_pixel_centers = read_flag(given->half_pixel_centers);
    execute(&command, sizeof command);
    return result.array;
}
