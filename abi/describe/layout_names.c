/* From a layout's name to its stored dimensions. A new blocked layout is one row. */
#include <lanewise/layouts.h>

#include "abi/base/checked.h"
#include "abi/describe/layout.h"

/* `dimensions` is outermost first, with a small letter for the inner part of a split axis. */
static const struct blocked {
    char name[10], dimensions[7];
    uint8_t h, w, c;
} blocked_layouts[] = {
    {"NHWC4", "NHWC", 1, 1, 4},      {"NHWC8", "NHWC", 1, 1, 8},        {"NC4HW4", "NCHWc", 1, 1, 4},
    {"NC8HW8", "NCHWc", 1, 1, 8},    {"HCWNC4", "HCWNc", 1, 1, 4},      {"HCWNC8", "HCWNc", 1, 1, 8},
    {"HCWNC16", "HCWNc", 1, 1, 16},  {"NHW16C4WC", "NHWCwc", 1, 16, 4}, {"NHW16WC4C", "NHWwCc", 1, 16, 4},
    {"NH2HWC4C", "NHhWCc", 2, 1, 4}, {"NH2C4HWC", "NHChWc", 2, 1, 4},
};
static const char other_layouts[][12] = {"GENERIC", "NT_N_PACKED", "SIMA"};

enum { BLOCKED_COUNT = sizeof blocked_layouts / sizeof *blocked_layouts };

const char *lw_layout_name(size_t index) {
    if (index < BLOCKED_COUNT)
        return blocked_layouts[index].name;
    index -= BLOCKED_COUNT;
    return index < sizeof other_layouts / sizeof *other_layouts ? other_layouts[index] : NULL;
}

static const struct blocked *find_blocked(const char *layout) {
    for (unsigned i = 0; i < BLOCKED_COUNT; i++)
        if (lw_is_name(layout, blocked_layouts[i].name))
            return &blocked_layouts[i];
    return NULL;
}

bool lw_is_blocked_layout(const char *layout) {
    return find_blocked(layout) != NULL;
}

uint32_t lw_layout_rank(const char *layout) {
    uint32_t letters = 0;
    while (layout[letters] && letters <= LW_MAX_RANK)
        letters++;
    return find_blocked(layout) ? 4 : letters;
}

static unsigned index_in(const char *alphabet, char letter) {
    unsigned index = 0;
    while (alphabet[index] && alphabet[index] != lw_capital(letter))
        index++;
    return index;
}

/* A bit for each letter of the alphabet that the name uses; 0 if it has another, or one twice. */
static unsigned letters_used(const char *layout, const char *alphabet) {
    unsigned used = 0;
    for (; *layout; layout++) {
        const unsigned index = index_in(alphabet, *layout);
        if (!alphabet[index] || (used >> index & 1))
            return 0;
        used |= 1U << index;
    }
    return used;
}

/* An order by position always has an A, so no name is both. */
static bool is_order_by_position(const char *layout) {
    const unsigned used = letters_used(layout, "ABCDEFGH");
    return used && (used & (used + 1)) == 0;
}

static bool is_order_by_tag(const char *layout) {
    return letters_used(layout, &LW_TAG_LETTERS[1]) != 0;
}

lw_status lw_check_layout_name(const char *layout, const lw_report *report) {
    LW_REQUIRE(layout, report);
    for (size_t i = 0; lw_layout_name(i); i++)
        if (lw_is_name(layout, lw_layout_name(i)))
            return LW_OK;
    if (is_order_by_position(layout) || is_order_by_tag(layout))
        return LW_OK;
    char shown[24];
    lw_format(shown, sizeof shown, "%s", layout);
    return LW_REFUSE(report,
                     "layout \"%s\" is no order of tags (NCHW), order of axes (ADBC) or known name (NC4HW4, "
                     "SIMA, ...)",
                     shown);
}

lw_status lw_complete_tags(const char *layout, unsigned wanted, uint32_t rank, uint8_t *tags,
                           const lw_report *report) {
    static const uint8_t channels_last[] = {LW_AXIS_N, LW_AXIS_D, LW_AXIS_H, LW_AXIS_W, LW_AXIS_C};
    bool all_tagged = true;
    for (unsigned axis = 0; axis < rank; axis++)
        all_tagged &= tags[axis] != LW_AXIS_UNKNOWN;
    for (unsigned i = 0, axis = 0; !all_tagged && i < sizeof channels_last; i++) {
        if (!(wanted >> channels_last[i] & 1))
            continue;
        if (tags[axis] && tags[axis] != channels_last[i])
            return LW_CANNOT(
                report, "tensor.axis_semantics[%u] is %c, but %s takes it for %c unless every axis is tagged",
                axis, LW_TAG_LETTERS[tags[axis]], layout, LW_TAG_LETTERS[channels_last[i]]);
        tags[axis++] = channels_last[i];
    }
    return LW_OK;
}

static lw_status place_by_tag(const char *layout, const char *letters, const struct blocked *blocked,
                              lw_dimensions *found, const lw_report *report) {
    unsigned wanted = 0;
    for (const char *letter = letters; *letter; letter++)
        wanted |= 1U << index_in(LW_TAG_LETTERS, *letter);
    LW_TRY(lw_complete_tags(layout, wanted, found->rank, found->tags, report));
    for (found->count = 0; letters[found->count]; found->count++) {
        const char letter = letters[found->count];
        unsigned axis = 0;
        while (axis < found->rank && LW_TAG_LETTERS[found->tags[axis]] != lw_capital(letter))
            axis++;
        if (axis == found->rank)
            return LW_CANNOT(report, "tensor.axis_semantics has no %c, which %s needs", lw_capital(letter),
                             layout);
        found->axis[found->count] = (uint8_t)axis;
        if (!blocked)
            continue;
        const uint8_t blocks[] = {
            [LW_AXIS_N] = 1, [LW_AXIS_C] = blocked->c, [LW_AXIS_H] = blocked->h, [LW_AXIS_W] = blocked->w};
        found->block[axis] = blocks[found->tags[axis]];
        if (letter != lw_capital(letter)) {
            found->inner |= 1U << found->count;
            found->split |= 1U << axis;
        }
    }
    return LW_OK;
}

lw_status lw_find_dimensions(const char *layout, uint32_t rank, const uint8_t *tags,
                             lw_dimensions *dimensions, const lw_report *report) {
    const bool generic = lw_is_name(layout, "GENERIC");
    if (!generic && rank != lw_layout_rank(layout))
        return LW_CANNOT(report, "tensor.rank is %u, but %s has %u axes", (unsigned)rank, layout,
                         (unsigned)lw_layout_rank(layout));
    *dimensions = (lw_dimensions){.count = rank, .rank = rank};
    memset(dimensions->block, 1, sizeof dimensions->block);
    memcpy(dimensions->tags, tags, rank);
    if (generic || is_order_by_position(layout)) {
        for (unsigned i = 0; i < rank; i++)
            dimensions->axis[i] = (uint8_t)(generic ? i : index_in("ABCDEFGH", layout[i]));
        return LW_OK;
    }
    const struct blocked *blocked = find_blocked(layout);
    return place_by_tag(layout, blocked ? blocked->dimensions : layout, blocked, dimensions, report);
}

int64_t lw_dimension_size(const lw_dimensions *dimensions, unsigned index, const int64_t *sizes) {
    const unsigned axis = dimensions->axis[index];
    const int64_t block = dimensions->block[axis];
    if (dimensions->inner >> index & 1)
        return block;
    return dimensions->split >> axis & 1 ? lw_ceil_div(sizes[axis], block) : lw_round_up(sizes[axis], block);
}
