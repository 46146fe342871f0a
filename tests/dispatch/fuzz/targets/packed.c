/* Packed weights: those of a recipe, damaged in the header, the sums and panels, or an appendix. Damage may
 * change the results, but not the bytes that are touched. Packing what is accepted mends it. */
#include "abi/formats/packed.h"
#include "tests/dispatch/fuzz/recipe.h"

/* Another shape of panel, with the size that follows, as another release may write. */
static void reformat(recipe *made, source *input, lw_packed_header header) {
    if (header.version != LW_PACKED_FLOATS_VERSION) {
        header.panel_columns = (uint16_t)TAKE_ONE(input, 16, 1, 4, 7, 64, 300);
        header.k_group = (uint8_t)TAKE_ONE(input, 4, 1, 2, 3, 8, 255);
    }
    header.section_columns = (uint32_t)TAKE_ONE(input, header.section_columns, header.n + !header.n, 1, 2);
    lw_packed_layout layout = {.header = header};
    lw_lay_out_packed(&layout);
    header.bytes = (uint64_t)layout.appendix_offset + take_below(input, 200);
    if (header.bytes > 4 * (uint64_t)MOST_REGION_BYTES)
        return;
    uint8_t *packed = fresh((size_t)header.bytes, 0);
    fill_randomly(packed, (size_t)header.bytes, 0);
    memcpy(packed, &header, sizeof header);
    made->gemm.weights.storage.nbytes = header.bytes;
    made->gemm.weights.storage.addr = add_region(made, packed, header.bytes);
}

static void spoil(recipe *made, source *input, uint8_t *packed, const lw_packed_info *info) {
    const size_t bytes = (size_t)info->bytes, extra = (size_t)info->appendix_bytes;
    const uint32_t kind = take_below(input, 8);
    uint8_t *appendix = packed + bytes - extra;
    if (kind < 2) {
        damage(input, packed, sizeof(lw_packed_header));
    } else if (kind == 2) {
        reformat(made, input, *(const lw_packed_header *)packed);
    } else if (kind == 3 || extra <= sizeof(lw_appendix_header)) {
        damage(input, packed, bytes);
    } else if (kind < 7) {
        damage(input, appendix, kind == 4 ? sizeof(lw_appendix_header) : extra);
    } else {
        const size_t start =
            sizeof(lw_appendix_header) + take_below(input, 4096) % (extra - sizeof(lw_appendix_header));
        fill_randomly(appendix + start, extra - start, take_below(input, 256));
    }
}

void fuzz_one(source *input) {
    recipe *made = take_layer_recipe(input);
    const lw_context packer = take_context(made),
                     runner = take_rarely(input, 3) ? take_context(made) : packer;
    const lw_region *region = pack_weights(made, packer);
    if (!region)
        return;
    lw_packed_info found;
    REQUIRE(lw_query_packed(region->local, (size_t)region->bytes, &found, &error) == LW_OK);
    spoil(made, input, region->local, &found);
    region = &made->regions[made->region_count - 1];
    if (SUCCEEDS(lw_query_packed(region->local, (size_t)region->bytes, &found, &error), &found, sizeof found))
        REQUIRE(found.bytes <= region->bytes && found.appendix_bytes <= found.bytes);
    lw_info info;
    const size_t bytes = region_bytes(made);
    if (!try_command(made, runner, &info) || info.work > 1 << 18 || !pack_weights(made, runner))
        return;
    const uint8_t *mended = try_command(made, runner, &info);
    const uint8_t *elsewhere = try_command(made, take_context(made), &info);
    REQUIRE(!mended || !elsewhere || same_results(made, mended, elsewhere, bytes));
}

/* Random choices seldom give a layer that is worth an appendix, so the seeds are searched for those. */
void make_seeds(void) {
    enum { SEED_BYTES = 200, TRIES = 1500 };
    add_random_seeds(100, SEED_BYTES);
    for (uint64_t i = 0; i < TRIES; i++) {
        uint8_t seed[SEED_BYTES];
        fill_randomly(seed, sizeof seed, TRIES + i);
        memcpy(seed, (uint8_t[]){0, 2}, 2); /* Neither wild nor with odd layouts. */
        recipe *made = take_layer_recipe(&(source){seed, sizeof seed});
        lw_packed_info found;
        const lw_region *region = pack_weights(made, take_context(made));
        if (region && lw_query_packed(region->local, (size_t)region->bytes, &found, NULL) == LW_OK &&
            found.appendix_bytes)
            add_seed(seed, sizeof seed);
        free_blocks();
    }
}
