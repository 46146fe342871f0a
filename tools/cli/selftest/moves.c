/* Gathering and resizing. */
#include "trial.h"

void test_moves(trial *now) {
    const lw_tensor image = DRAW_TENSOR(now, LW_INT8, 2, 5, 7, 19);
    const lw_tensor indices = lw_vector(LW_INT32, (int32_t[]){6, -2, 0}, 3),
                    columns = DRAW_TENSOR(now, LW_INT8, 2, 5, 3, 19);
    const lw_gather_command gather = lw_make_gather(&image, 2, &indices, &columns);
    run_and_hash(now, &gather, sizeof gather, &columns);
    for (uint32_t mode = 0; mode < 6; mode++) {
        const lw_tensor resized = DRAW_TENSOR(now, LW_INT8, 2, 11, 4, 19);
        lw_resize_command resize = lw_make_resize(mode % 2, &image, &resized);
        resize.align_corners = mode / 2 == 1;
        resize.half_pixel_centers = mode / 2 == 2;
        run_and_hash(now, &resize, sizeof resize, &resized);
    }
}
