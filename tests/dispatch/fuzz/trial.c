/* Runs a recipe's command within its regions. */
#include "tests/dispatch/fuzz/recipe.h"

#include <math.h>
#include <stdio.h>

enum { WORK_LIMIT = 1 << 21, MOST_HEAP_BYTES = 4 << 20 };

static void run_backwards(void *user, lw_task_fn task, void *argument, size_t count) {
    (void)user;
    while (count)
        task(argument, --count);
}

static void hear_of_copy(void *user, const lw_trace_entry *entry) {
    (void)user;
    REQUIRE(*entry->tensor && *entry->reason && entry->descriptor->dtype);
}

/* The higher tiers have the more code, so the choice counts down from the best. */
static const char *take_tier(source *input) {
    static lw_machine machine;
    static const char *names[8];
    static uint32_t count;
    if (count == 0) {
        REQUIRE(lw_query_machine(NULL, &machine, &error) == LW_OK);
        for (char *name = strtok(machine.tiers, " "); name; name = strtok(NULL, " "))
            names[count++] = name;
    }
    return count ? names[count - 1 - take_below(input, count)] : NULL;
}

lw_context take_context(recipe *made) {
    source *input = made->input;
    lw_context context = {.struct_size = sizeof context,
                          .parallel_for = run_backwards,
                          .trace = hear_of_copy,
                          .regions = made->regions,
                          .work_limit = WORK_LIMIT};
    context.isa = take_tier(input);
    context.threads = (uint32_t)TAKE_ONE(input, 1, 1, 2, 3, 9, 2000);
    context.policy = (uint32_t)TAKE_ONE(input, 0, 0, 0, 0, 0, 0, LW_POLICY_TRACED, LW_POLICY_STRICT);
    context.scratch_budget = take_rarely(input, 4) ? take_below(input, 65536) : 0;
    return context;
}

size_t region_bytes(const recipe *made) {
    size_t bytes = 0;
    for (size_t i = 0; i < made->region_count; i++)
        bytes += (size_t)made->regions[i].bytes;
    return bytes;
}

static void copy_regions(const recipe *made, uint8_t *all, bool restoring) {
    for (const lw_region *region = made->regions; region < made->regions + made->region_count; region++) {
        if (region->bytes)
            memcpy(restoring ? region->local : all, restoring ? all : region->local, (size_t)region->bytes);
        all += (size_t)region->bytes;
    }
}

/* Without any region, addresses would be pointers. */
static lw_context confined(const recipe *made, lw_context context) {
    context.region_count = made->region_count + !made->region_count;
    return context;
}

static void describe(const recipe *made, const lw_context *context, const lw_info *info) {
    char text[1024];
    printf("op_type %u on %s, %u threads, budget %zu: kernel '%s', work %llu\n", made->header.op_type,
           context->isa, (unsigned)context->threads, context->scratch_budget, info->kernel,
           (unsigned long long)info->work);
    for (size_t i = 0; i < made->tensor_count; i++)
        printf("  %s\n",
               lw_format_tensor(made->tensors[i], text, sizeof text, &error) ? error.message : text);
    fflush(stdout);
}

const uint8_t *try_command(const recipe *made, lw_context context, lw_info *info) {
    const uint8_t *block = copy_of(&made->header, made->bytes);
    context = confined(made, context);
    lw_context unlimited = context;
    unlimited.work_limit = 0;
    *info = (lw_info){0};
    const bool sound = SUCCEEDS(lw_query(&unlimited, block, made->bytes, info, &error), info, sizeof *info);
    if (replaying)
        describe(made, &context, info);
    REQUIRE(!sound || (info->kernel[0] && info->work <= (uint64_t)1 << 48));
    REQUIRE(!context.scratch_budget || info->scratch_bytes <= context.scratch_budget);
    const bool affordable = info->scratch_bytes <= MOST_HEAP_BYTES;
    context.scratch_bytes = affordable ? (size_t)info->scratch_bytes : 0;
    context.scratch = (uint8_t *)fresh(context.scratch_bytes + 1, 0xc3) + 1;

    const size_t bytes = region_bytes(made);
    uint8_t *before = fresh(bytes, 0), *after = fresh(bytes, 0);
    copy_regions(made, before, false);
    const bool ran = SUCCEEDS(lw_execute(&context, block, made->bytes, &error), NULL, 0);
    copy_regions(made, after, false);
    copy_regions(made, before, true);
    REQUIRE(ran ? sound && info->work <= context.work_limit : memcmp(before, after, bytes) == 0);
    REQUIRE(ran || !sound || !affordable || !strstr(error.message, "context.scratch"));
    return ran ? after : NULL;
}

/* Takes a float output through doubles, and on the way makes each NaN the same. */
static void settle_nans(const recipe *made, const lw_tensor *output) {
    lw_tensor_facts facts;
    if (!is_float_dtype(output->dtype) || lw_query_tensor(output, &facts, NULL) ||
        facts.elements > MOST_REGION_BYTES)
        return;
    recipe *own = copy_of(made, sizeof *made);
    double *values = fresh((size_t)facts.elements * sizeof *values, 0);
    lw_tensor wide = lw_dense(LW_FP64, NULL, output->logical.rank, output->logical.sizes);
    wide.storage.addr = add_region(own, values, wide.storage.nbytes);
    const lw_context context =
        confined(own, (lw_context){.struct_size = sizeof context, .regions = own->regions});
    const lw_convert_command there = lw_make_convert(output, &wide), back = lw_make_convert(&wide, output);
    if (lw_execute(&context, &there, sizeof there, NULL) != LW_OK)
        return;
    for (size_t i = 0; i < facts.elements; i++)
        values[i] = isnan(values[i]) ? NAN : values[i];
    lw_execute(&context, &back, sizeof back, NULL);
}

bool same_results(const recipe *made, const uint8_t *a, const uint8_t *b, size_t bytes) {
    if (memcmp(a, b, bytes) == 0)
        return true;
    uint8_t *settled[2];
    for (size_t side = 0; side < 2; side++) {
        settled[side] = memcpy(fresh(region_bytes(made), 0), side ? b : a, bytes);
        copy_regions(made, settled[side], true);
        for (size_t i = 0; i < made->tensor_count; i++)
            if (made->is_output[i])
                settle_nans(made, made->tensors[i]);
        copy_regions(made, settled[side], false);
    }
    for (size_t i = 0; replaying && i < bytes; i++)
        if (settled[0][i] != settled[1][i])
            fprintf(stderr, "Byte %zu is %02x or %02x\n", i, settled[0][i], settled[1][i]);
    return memcmp(settled[0], settled[1], bytes) == 0;
}

const lw_region *pack_weights(recipe *made, lw_context context) {
    const uint8_t *block = copy_of(&made->header, made->bytes);
    lw_info info = {0};
    context = confined(made, context);
    const bool sound = lw_query(&context, block, made->bytes, &info, NULL) == LW_OK;
    const size_t bytes = sound && info.packed_bytes <= MOST_HEAP_BYTES ? (size_t)info.packed_bytes : 4096;
    uint8_t *packed = fresh(bytes, 0xc3);
    if (!SUCCEEDS(lw_pack_weights(&context, block, made->bytes, packed, bytes, &error), packed, bytes))
        return NULL;
    lw_packed_info found;
    REQUIRE(lw_query_packed(packed, bytes, &found, &error) == LW_OK && (!sound || found.bytes == bytes));
    lw_set_packed(&made->gemm.weights, packed, bytes);
    made->gemm.weights.storage.addr = add_region(made, packed, bytes);
    return &made->regions[made->region_count - 1];
}
