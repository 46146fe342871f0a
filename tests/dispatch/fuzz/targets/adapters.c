/* Descriptors: to and from DLPack, VART and SiMa, views, named layouts and questions. The input chooses a
 * chain of them, and may damage the descriptor or its foreign form on the way. No data exists. */
#include "tests/dispatch/fuzz/fuzz.h"

#include <dlpack/dlpack.h>

/* Debian 12's header predates this. */
typedef struct versioned {
    uint32_t major, minor;
    void *manager, *deleter;
    uint64_t flags;
    DLTensor tensor;
} versioned;

#define MAKES(call, tensor) (SUCCEEDS((call), (tensor), sizeof *(tensor)) && is_valid((tensor)))

static bool is_valid(const lw_tensor *tensor) {
    lw_tensor_facts facts;
    char text[1024];
    REQUIRE(lw_query_tensor(tensor, &facts, &error) == LW_OK);
    REQUIRE(lw_format_tensor(tensor, text, sizeof text, &error) == LW_OK);
    return true;
}

static const int64_t *take_sizes(source *input, uint32_t count, int64_t least) {
    int64_t *sizes = fresh(count * sizeof *sizes, 0);
    for (uint32_t i = 0; i < count; i++)
        sizes[i] = take_rarely(input, 8) ? take_extreme(input) : least + take_below(input, 7);
    return sizes;
}

static const char *take_layout(source *input) {
    static const char *const orders[] = {"NHWC", "NCHW", "NC",    "NCH", "NHC",
                                         "NHW",  "NWC",  "ndhwc", "CAB", "BA"};
    const uint32_t index = take_below(input, 32);
    const char *name = index < LENGTH(orders) ? orders[index] : lw_layout_name(index - LENGTH(orders));
    if (name)
        return name;
    char *text = fresh(12, 0);
    take_bytes(input, text, take_below(input, 12));
    return text;
}

/* What went out undamaged comes back with the same dtype and sizes. */
static void came_back(bool made, bool damaged, const lw_tensor *sent, const lw_tensor *back) {
    REQUIRE(damaged || (made && back->dtype == sent->dtype && back->logical.rank == sent->logical.rank));
    REQUIRE(damaged ||
            memcmp(back->logical.sizes, sent->logical.sizes, sent->logical.rank * sizeof(int64_t)) == 0);
}

static void through_dlpack(source *input, lw_tensor *tensor) {
    const lw_tensor sent = *tensor;
    versioned form = {.major = 1};
    int64_t arrays[2][LW_MAX_RANK] = {{0}};
    if (!SUCCEEDS(lw_to_dlpack(tensor, &form.tensor, arrays[0], arrays[1], &error), &form, sizeof form))
        return;
    bool damaged = damage(input, arrays, sizeof arrays);
    damaged |= take_rarely(input, 2) && damage(input, &form, sizeof form);
    const size_t bytes = (uint32_t)form.tensor.ndim <= LW_MAX_RANK ? (size_t)form.tensor.ndim * 8 : 0;
    form.tensor.shape = copy_of(arrays[0], bytes);
    form.tensor.strides = take_rarely(input, 4) && (damaged = true) ? NULL : copy_of(arrays[1], bytes);
    const bool made = take_below(input, 2)
                          ? MAKES(lw_from_dlpack(&form.tensor, tensor, &error), tensor)
                          : MAKES(lw_from_dlpack_versioned(&form, 1, tensor, &error), tensor);
    came_back(made, damaged, &sent, tensor);
}

static void through_vart(source *input, lw_tensor *tensor) {
    lw_vart_info form = {0};
    const char *layout = take_below(input, 2) ? take_layout(input) : NULL;
    if (!SUCCEEDS(lw_to_vart(tensor, layout, &form, &error), &form, sizeof form))
        return;
    const bool damaged = damage(input, &form, sizeof form);
    const int64_t *sizes = take_rarely(input, 4) ? take_sizes(input, LW_MAX_RANK, 1) : NULL;
    REQUIRE(MAKES(lw_from_vart(&form, sizes, tensor, &error), tensor) || damaged || sizes);
}

static void through_sima(source *input, lw_tensor *tensor) {
    const lw_tensor sent = *tensor;
    uint8_t *form = fresh(LW_SIMA_BYTES, 0);
    if (!SUCCEEDS(lw_to_sima(tensor, form, &error), form, LW_SIMA_BYTES))
        return;
    const size_t skipped = 2 * (size_t)take_below(input, 4); /* Its fields are not aligned. */
    const bool damaged = damage(input, form + skipped, LW_SIMA_BYTES - skipped);
    const uint32_t dtype16 = sent.dtype == LW_BF16 ? LW_BF16 : LW_INT16;
    came_back(MAKES(lw_from_sima(form, dtype16, tensor, &error), tensor), damaged, &sent, tensor);
}

static void lay_out(source *input, lw_tensor *tensor) {
    const char *layout = take_layout(input);
    const int64_t *tiles = strcmp(layout, "SIMA") == 0 ? take_sizes(input, LW_MAX_RANK, 0) : NULL;
    if (!MAKES(lw_lay_out(tensor, layout, tiles, tensor, &error), tensor))
        return;
    const lw_constraint constraint = {.layout = take_below(input, 2) ? layout : take_layout(input)};
    const bool met = SUCCEEDS(lw_check_constraint(tensor, &constraint, NULL, &error), NULL, 0);
    REQUIRE(met || constraint.layout != layout);
}

static lw_status view(source *input, lw_tensor *tensor) {
    const uint32_t count = take_below(input, LW_MAX_RANK + 2);
    const int64_t *sizes = take_sizes(input, count < 3 ? 3 : count, -1);
    uint32_t order[LW_MAX_RANK];
    for (uint32_t i = 0; i < LW_MAX_RANK; i++)
        order[i] = (i + count) % (tensor->logical.rank ? tensor->logical.rank : 1);
    switch (take_below(input, 6)) {
    case 0:
        return lw_slice(tensor, count, sizes[0], sizes[1], sizes[2], tensor, &error);
    case 1:
        return lw_permute(tensor, order, tensor, &error);
    case 2:
        return lw_reshape(tensor, count, sizes, tensor, &error);
    case 3:
        return lw_insert_axis(tensor, count, tensor, &error);
    case 4:
        return lw_broadcast(tensor, count, sizes, tensor, &error);
    default:
        return lw_pad_to_nhwc(tensor, count % 3, tensor, &error);
    }
}

static void make_view(source *input, lw_tensor *tensor) {
    (void)MAKES(view(input, tensor), tensor);
}

static void edit(source *input, lw_tensor *tensor) {
    static const char *const tags[] = {"NHWC", "NCHW", "HWC", "NC", "NDHWC", "?C"};
    const uint32_t kind = take_below(input, 8);
    if (kind == 0)
        lw_set_axes(tensor, tags[take_below(input, LENGTH(tags))]);
    else if (kind == 1)
        lw_set_axis_scales(tensor, take_below(input, 4), (const float *)&error, NULL);
    else if (kind == 2)
        lw_set_row_scales(tensor, (const float *)&error, NULL);
    else
        damage(input, tensor, sizeof *tensor);
}

void fuzz_one(source *input) {
    static void (*const steps[])(source *, lw_tensor *) = {
        through_dlpack, through_vart, through_sima, lay_out, make_view, make_view, edit};
    const uint32_t dtype = (uint32_t)TAKE_ONE(input, 1, 2, 3, 4, 5, 6, 7, 8, 9, LW_FP64, LW_INT64);
    const uint32_t rank = (uint32_t)TAKE_ONE(input, 4, 4, 4, 4, 0, 1, 2, 3, 5, 6, 7, 8);
    lw_tensor tensor = lw_dense(dtype, NULL, rank, take_sizes(input, rank, 1));
    tensor.storage.addr = (uint64_t)take_below(input, 2) << 20;
    for (int i = 0; i < 8 && input->left; i++) {
        const lw_tensor before = tensor;
        lw_step step = {0};
        steps[take_below(input, LENGTH(steps))](input, &tensor);
        (void)SUCCEEDS(lw_query_step(&before, &tensor, &step, &error), &step, sizeof step);
    }
}

void make_seeds(void) {
    add_random_seeds(128, 120);
}
