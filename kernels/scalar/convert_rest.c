#include "kernels/shared/convert_rows.h"

void lw_finish_rows(const lw_rows *rows, const lw_cast *cast, size_t first, unsigned slot,
                    size_t source_bytes, size_t target_bytes) {
    lw_rows rest = *rows;
    lw_cast moved = *cast;
    rest.source += first * source_bytes;
    rest.target += first * target_bytes;
    rest.count -= first;
    if (cast->per_element) {
        moved.scales += 4 * first;
        moved.zero_points = cast->zero_points ? cast->zero_points + 4 * first : NULL;
    }
    lw_casts_scalar.slots[slot](&rest, &moved);
}
