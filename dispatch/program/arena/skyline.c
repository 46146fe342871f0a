#include "dispatch/program/arena/skyline.h"

#include <stdlib.h>

static void set_floor(lw_skyline *sky, lw_sky_span span, int64_t floor, int64_t added_load) {
    for (lw_section *section = sky->sections + span.from; section < sky->sections + span.to; section++) {
        section->load += added_load;
        section->floor = section->load ? floor : LW_WALL;
    }
    sky->work += span.to - span.from;
}

/* A section begins where an item starts after another has ended. Ends sort before starts at the same time. */
static void cut_sections(lw_skyline *sky, lw_keyed *events) {
    const uint32_t count = sky->problem->count;
    for (uint32_t i = 0; i < count; i++) {
        events[i] = (lw_keyed){sky->problem->items[i].upper, i};
        events[count + i] = (lw_keyed){sky->problem->items[i].lower, count + i};
    }
    lw_sort_keyed(events, 2 * (size_t)count);
    uint32_t section = 0;
    for (uint32_t i = 0; i < 2 * count; i++) {
        const uint32_t index = events[i].index;
        if (index < count) {
            sky->pieces[index].span.to = section + 1;
            continue;
        }
        if (i == 0 || events[i - 1].index < count)
            sky->sections[++section].first_item = index - count;
        sky->pieces[index - count].span.from = section;
    }
    sky->section_count = section;
    sky->sections[section + 1].first_item = count;
}

bool lw_open_skyline(lw_skyline *sky, const lw_problem *problem) {
    const size_t count = problem->count;
    *sky = (lw_skyline){.problem = problem,
                        .sections = calloc(count + 2, sizeof *sky->sections),
                        .pieces = calloc(count, sizeof *sky->pieces),
                        .offsets = calloc(count, sizeof *sky->offsets)};
    lw_keyed *events = calloc(2 * count, sizeof *events);
    const bool allocated = sky->sections && sky->pieces && sky->offsets && events;
    if (allocated) {
        cut_sections(sky, events);
        set_floor(sky, (lw_sky_span){0, sky->section_count + 2}, 0, 0);
    }
    for (size_t i = 0; allocated && i < count; i++) {
        const lw_item *item = &problem->items[i];
        lw_sky_piece *piece = &sky->pieces[i];
        *piece = (lw_sky_piece){piece->span, lw_round_up(item->size, problem->unit), -1, 0, item->fixed};
        sky->offsets[i] = item->offset;
        sky->has_fixed |= item->fixed;
        sky->unplaced += !item->fixed;
        set_floor(sky, piece->span, 0, item->fixed ? 0 : piece->size);
    }
    free(events);
    return allocated;
}

void lw_close_skyline(const lw_skyline *sky) {
    free(sky->sections);
    free(sky->pieces);
    free(sky->offsets);
}

/* The valley with the least room to spare, since a mistake shows there first. */
static lw_sky_span tightest_valley(lw_skyline *sky) {
    const lw_section *sections = sky->sections;
    lw_sky_span found = {0};
    int64_t highest = -1;
    for (uint32_t from = 1, to = 1; from <= sky->section_count; from = to) {
        const int64_t floor = sections[from].floor;
        int64_t load = 0;
        for (; to <= sky->section_count && sections[to].floor == floor; to++)
            load = lw_max(load, sections[to].load);
        if (sections[from - 1].floor > floor && sections[to].floor > floor && floor + load > highest) {
            highest = floor + load;
            found = (lw_sky_span){from, to};
        }
    }
    sky->work += sky->section_count;
    return found;
}

/* Where an item lands on a floor: aligned, and above the fixed items in its way. */
static int64_t landing(lw_skyline *sky, uint32_t index, int64_t floor) {
    const lw_problem *problem = sky->problem;
    const lw_item *item = &problem->items[index];
    int64_t offset = lw_align_offset(floor, item);
    for (int64_t before = -1; sky->has_fixed && before != offset;) {
        before = offset;
        for (uint32_t edge = problem->starts[index]; edge < problem->starts[index + 1]; edge++) {
            const lw_item *other = &problem->items[problem->conflicts[edge]];
            if (other->fixed && offset < other->offset + other->size && other->offset < offset + item->size)
                offset = lw_align_offset(other->offset + other->size, item);
        }
        sky->work += problem->starts[index + 1] - problem->starts[index];
    }
    return offset;
}

static bool is_within(const lw_sky_piece *piece, lw_sky_span valley) {
    return !piece->placed && piece->span.to <= valley.to;
}

/* For an item within the valley. Keeps its landing in `offsets`. */
static bool is_candidate(lw_skyline *sky, uint32_t index, int64_t floor) {
    const lw_sky_piece *piece = &sky->pieces[index];
    sky->offsets[index] = -1;
    if (piece->banned == floor)
        return false;
    const int64_t offset = landing(sky, index, floor);
    for (uint32_t at = piece->span.from; offset > floor && at < piece->span.to; at++, sky->work++)
        if (offset + sky->sections[at].load > sky->capacity)
            return false;
    sky->offsets[index] = offset;
    return true;
}

typedef struct survey {
    lw_sky_span valley;
    uint32_t first_item, end_item; /* Those that start in it. */
    int64_t floor, rim;
    int64_t least_loss; /* In a section that no candidate covers. */
    bool is_repeat;     /* A banned item fits below the rim, so raising could give nothing new. */
} survey;

static survey survey_valley(lw_skyline *sky, lw_sky_span valley) {
    lw_section *sections = sky->sections;
    survey found = {.valley = valley,
                    .first_item = sections[valley.from].first_item,
                    .end_item = sections[valley.to].first_item,
                    .floor = sections[valley.from].floor,
                    .rim = lw_min(sections[valley.from - 1].floor, sections[valley.to].floor)};
    found.least_loss = found.rim - found.floor;
    for (uint32_t at = valley.from; at <= valley.to; at++)
        sections[at].cover = 0;
    for (uint32_t i = found.first_item; i < found.end_item; i++) {
        const lw_sky_piece *piece = &sky->pieces[i];
        if (!is_within(piece, valley))
            continue;
        if (is_candidate(sky, i, found.floor)) {
            sections[piece->span.from].cover++;
            sections[piece->span.to].cover--;
            found.least_loss = lw_min(found.least_loss, piece->size);
        } else {
            found.is_repeat |= piece->size <= found.rim - found.floor;
        }
    }
    sky->work += 2 * (found.end_item - found.first_item + valley.to - valley.from) + 20;
    return found;
}

/* The covered section with the most trouble for its room, or 0 if none is covered. False at a dead end. */
static bool choose_section(lw_skyline *sky, const survey *found, uint32_t *chosen) {
    const int64_t margin = sky->capacity / 64 + 1;
    int64_t trouble = 0, room = 1;
    int32_t covers = 0;
    *chosen = 0;
    for (uint32_t at = found->valley.from; at < found->valley.to; at++) {
        lw_section *section = &sky->sections[at];
        const int64_t spare = sky->capacity - found->floor - section->load;
        covers += section->cover;
        if (!covers && spare < found->least_loss) {
            section->trouble++;
            return false;
        }
        if (covers &&
            (!*chosen || lw_product(section->trouble, room) > lw_product(trouble, spare + margin))) {
            trouble = section->trouble;
            room = spare + margin;
            *chosen = at;
        }
    }
    return true;
}

/* Of the candidates that cover the section: the lowest, and then the one with the highest score. */
static uint32_t choose_item(const lw_skyline *sky, const survey *found, uint32_t section) {
    uint32_t best = UINT32_MAX;
    for (uint32_t i = found->first_item; i < sky->sections[section + 1].first_item; i++) {
        const lw_sky_piece *piece = &sky->pieces[i];
        if (!is_within(piece, found->valley) || sky->offsets[i] < 0 || piece->span.to <= section)
            continue;
        if (best == UINT32_MAX || sky->offsets[i] < sky->offsets[best] ||
            (sky->offsets[i] == sky->offsets[best] && piece->score > sky->pieces[best].score))
            best = i;
    }
    return best;
}

bool lw_make_move(lw_skyline *sky, lw_move *move) {
    const lw_sky_span valley = tightest_valley(sky);
    const survey found = survey_valley(sky, valley);
    *move = (lw_move){LW_RAISE, .changed = valley, .reason = {valley.from - 1, valley.to + 1},
                      .floor = found.floor};
    uint32_t section;
    if (!choose_section(sky, &found, &section) || (!section && found.is_repeat))
        return false;
    if (!section) {
        set_floor(sky, valley, found.rim, 0);
        return true;
    }
    move->kind = LW_PLACE;
    move->item = choose_item(sky, &found, section);
    lw_sky_piece *piece = &sky->pieces[move->item];
    move->changed = piece->span;
    piece->placed = true;
    sky->unplaced--;
    set_floor(sky, piece->span, sky->offsets[move->item] + piece->size, -piece->size);
    return true;
}

void lw_undo_move(lw_skyline *sky, const lw_move *move) {
    lw_sky_piece *piece = &sky->pieces[move->item];
    if (move->kind == LW_BAN) {
        piece->banned = move->banned_before;
        return;
    }
    set_floor(sky, move->changed, move->floor, move->kind == LW_PLACE ? piece->size : 0);
    if (move->kind == LW_PLACE) {
        piece->placed = false;
        sky->unplaced++;
    }
}
