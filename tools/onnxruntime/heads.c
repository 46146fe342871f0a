#include "heads.h"

ep_heads ep_dense_heads(uint32_t dtype, void *data, const int64_t sizes[EP_HEAD_AXES]) {
    ep_heads heads = {.dtype = dtype, .data = data};
    uint64_t stride = ep_dtype_bytes(dtype); /* The sizes of an empty tensor may have any product. */
    for (int i = EP_ELEMENT; i >= 0; stride *= (uint64_t)sizes[i--]) {
        heads.sizes[i] = sizes[i];
        heads.strides[i] = (int64_t)stride;
    }
    return heads;
}

ep_heads ep_heads_by_token(void *data, const ep_heads *like) {
    int64_t sizes[EP_HEAD_AXES];
    memcpy(sizes, like->sizes, sizeof sizes);
    ep_move_entry(sizes, EP_HEAD, EP_TOKEN);
    ep_heads heads = ep_dense_heads(LW_FP32, data, sizes);
    ep_move_entry(heads.sizes, EP_HEAD, EP_TOKEN);
    ep_move_entry(heads.strides, EP_HEAD, EP_TOKEN);
    return heads;
}

ep_heads ep_as_heads(const ep_view *view) {
    ep_heads heads = {view->dtype, view->data, {1, 1, 1, 1}, {0}};
    for (int i = EP_ELEMENT, axis = view->shape.rank - 1; i >= 0 && axis >= 0; i--, axis--) {
        heads.sizes[i] = view->shape.sizes[axis];
        heads.strides[i] = view->strides[axis];
    }
    return heads;
}

/* Cuts the rows of [1, batch, sequence, width] into heads. */
static bool cut_rows(ep_heads *rows, int64_t count) {
    if (count < 1 || rows->sizes[EP_ELEMENT] % count)
        return false;
    rows->sizes[EP_BATCH] = rows->sizes[EP_HEAD];
    rows->strides[EP_BATCH] = rows->strides[EP_HEAD];
    rows->sizes[EP_HEAD] = count;
    rows->sizes[EP_ELEMENT] /= count;
    rows->strides[EP_HEAD] = rows->sizes[EP_ELEMENT] * rows->strides[EP_ELEMENT];
    return true;
}

bool ep_split_heads(const ep_view *view, int64_t count, ep_heads *heads) {
    *heads = ep_as_heads(view);
    return view->shape.rank == EP_HEAD_AXES || (view->shape.rank == 3 && cut_rows(heads, count));
}

ep_heads ep_slice_heads(const ep_heads *whole, int axis, int64_t first, int64_t count) {
    ep_heads part = *whole;
    part.sizes[axis] = count;
    if (part.data)
        part.data += first * part.strides[axis];
    return part;
}

bool ep_heads_broadcast(const ep_heads *heads, const int64_t sizes[EP_HEAD_AXES]) {
    for (int i = 0; i < EP_HEAD_AXES; i++)
        if (heads->sizes[i] != 1 && heads->sizes[i] != sizes[i])
            return false;
    return true;
}

uint8_t *ep_heads_row(const ep_heads *heads, const int64_t index[EP_ELEMENT]) {
    int64_t offset = 0;
    for (int i = 0; i < EP_ELEMENT; i++)
        offset += heads->sizes[i] == 1 ? 0 : index[i] * heads->strides[i];
    return heads->data + offset;
}

lw_attention_command ep_make_attention(const ep_heads projections[3], const ep_heads *output) {
    const lw_tensor tensors[] = {ep_heads_tensor(&projections[EP_QUERY]),
                                 ep_heads_tensor(&projections[EP_KEY]),
                                 ep_heads_tensor(&projections[EP_VALUE]), ep_heads_tensor(output)};
    return lw_make_attention(&tensors[0], &tensors[1], &tensors[2], &tensors[3]);
}

static bool unpack(const ep_view *packed, const ep_projection *form, ep_heads found[3]) {
    const ep_heads rows = ep_as_heads(packed);
    const int64_t size = rows.sizes[EP_ELEMENT] / (form->heads + 2 * form->key_heads);
    int64_t first = 0;
    for (int i = EP_QUERY; i <= EP_VALUE; i++) {
        const int64_t count = i == EP_QUERY ? form->heads : form->key_heads;
        const int64_t width = ep_entry(form->widths, i, count * size);
        if (width > rows.sizes[EP_ELEMENT] - first)
            return false;
        found[i] = ep_slice_heads(&rows, EP_ELEMENT, first, width);
        first += width;
        if (!cut_rows(&found[i], count))
            return false;
    }
    return packed->shape.rank == 3 && first == rows.sizes[EP_ELEMENT];
}

OrtStatus *ep_find_projections(const ep_tensors *tensors, const ep_step *step, const ep_projection *form,
                               ep_heads found[3]) {
    static const char *const names[] = {"query", "key", "value"};
    for (int i = EP_QUERY; i <= EP_VALUE && ep_has_entry(step, i); i++) {
        const ep_view view = ep_view_of(tensors, step->values.at[i]);
        if (ep_has_entry(step, EP_KEY)
                ? !ep_split_heads(&view, i == EP_QUERY ? form->heads : form->key_heads, &found[i])
                : !unpack(&view, form, found))
            return ep_fail(ORT_INVALID_ARGUMENT, "%s: the %s's shape does not split into the node's heads",
                           step->name, names[i]);
    }
    const int64_t *query = found[EP_QUERY].sizes, *key = found[EP_KEY].sizes;
    if (key[EP_BATCH] != query[EP_BATCH] || key[EP_ELEMENT] != query[EP_ELEMENT] || key[EP_HEAD] < 1 ||
        query[EP_HEAD] % key[EP_HEAD])
        return ep_fail(ORT_INVALID_ARGUMENT,
                       "%s: the key's batch, heads or head size do not suit the query's", step->name);
    if (memcmp(key, found[EP_VALUE].sizes, EP_ELEMENT * sizeof *key) != 0)
        return ep_fail(ORT_INVALID_ARGUMENT, "%s: the value's batch, heads or sequence differ from the key's",
                       step->name);
    return NULL;
}
