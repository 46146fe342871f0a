/* Tensors of any rank, and a loop over their elements. */
#ifndef LANEWISE_ONNXRUNTIME_VIEW_H
#define LANEWISE_ONNXRUNTIME_VIEW_H

#include "step.h"

typedef struct ep_view {
    uint8_t *data;
    ep_shape shape;
    int64_t strides[EP_MAX_RANK]; /* In bytes. */
    uint32_t dtype;
    int block_axis;
    int64_t block; /* Unless it is 0, so many indices of `block_axis` share an element. */
} ep_view;

ep_view ep_dense_view(uint32_t dtype, const void *data, const ep_shape *shape);
ep_view ep_view_of(const ep_tensors *tensors, int value);
void ep_set_view(ep_view *view, const ep_tensors *tensors, int value); /* The same, and quicker. */

/* The address of a value's first element. While a group is being bound, that is in LW_BUFFER(entry). If the
 * tensors know no constants, it is LW_BUFFER(entry) itself. */
uint64_t ep_address_at(const ep_tensors *tensors, int value, int entry);

/* The descriptor of a view of up to LW_MAX_RANK axes, whose first element is at that address. */
lw_tensor ep_tensor_in(const ep_view *view, uint64_t address);
void ep_set_tensor(lw_tensor *tensor, const ep_view *view, uint64_t address); /* The same, and quicker. */

void ep_insert_view_axis(ep_view *view, int at);
void ep_move_view_axis(ep_view *view, int from, int to);

/* Gives the view another shape of as many elements, unless that would take a copy or there are none. */
bool ep_reshape_view(ep_view *view, const ep_shape *shape);

/* Narrows a view of a move's input to the elements of its result, in their order, from `offset` on. `y` gets
 * the result's shape. It fails if the step does not suit the input's shape. */
bool ep_select(const ep_tensors *tensors, const ep_step *step, ep_view *view, int64_t *offset, ep_shape *y);

/* The two sides of a copy that is not empty. Their first elements lie so many bytes from those of the step's
 * input and result. */
typedef struct ep_sides {
    ep_view from, to;
    int64_t from_offset, to_offset;
} ep_sides;

/* It fails if their strides allow them no common shape. `start` is the place of a concatenation's part. */
bool ep_view_copy(const ep_tensors *tensors, const ep_step *step, int64_t start, ep_sides *sides);

/* Copies between views of as many elements, in the order of their indices. */
void ep_copy_elements(const lw_context *context, const ep_view *from, const ep_view *to);

/* The command for that, if the views have one shape, and these addresses. */
lw_convert_command ep_make_copy(const ep_view *from, uint64_t source, const ep_view *to, uint64_t target);

/* Repeats the view to fill the shape, by numpy's rules, but leaves the last `kept` axes as they are. */
bool ep_broadcast_view(ep_view *view, const ep_shape *shape, int kept);

/* The element at an index of the first `axes` axes. */
uint8_t *ep_address(const ep_view *view, const int64_t *index, int axes);
double ep_load(uint32_t dtype, const uint8_t *at);

/* Counts through the indices of sizes that are not 0, last axis first. After the last index, it returns
 * false. */
bool ep_next_index(int64_t *index, const int64_t *sizes, int axes);

enum { EP_MOST_INPUTS = 9 };

/* Takes an element of each input. Its result must lie in the range of the output's dtype. */
typedef double (*ep_formula)(const void *detail, const double *inputs);

/* The inputs have the output's shape. */
void ep_map(const ep_view *inputs, int count, const ep_view *output, ep_formula formula, const void *detail);

#endif
