/* Packing the weights of several groups into one block. Creating a session waits for this, and most of its
 * time would go into touching new pages, so the block is one that can have huge pages. */
#include "block_steps.h"
#include "float_steps.h"
#include "group.h"
#include "originals.h"

#include <lanewise/packed.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

/* A thread that has fewer bytes to write does not repay its start. */
enum { HUGE_PAGE = 2 << 20, BYTES_PER_THREAD = 4 << 20, MOST_PACKERS = 8 };

typedef struct job {
    ep_step *step;
    const ep_group *group;
    const void *weights;
    int value;    /* Of the weights. */
    ep_kind kind; /* That of the plain layer, or EP_TYPED for block-quantized weights. */
    size_t order;
    size_t layers; /* That share these packed weights: its own and those of the next jobs. 0 in those jobs. */
} job;

/* The jobs of one thread. Packed weights may be smaller than their room, and the next ones follow directly.
 */
typedef struct share {
    const job *first, *end;
    uint8_t *room;
    size_t room_bytes;
    OrtStatus *status;
    pthread_t thread;
    bool has_thread;
} share;

typedef struct packing {
    job *jobs;
    size_t count, bytes;
    uint8_t *block;
} packing;

static size_t round_up(size_t bytes, size_t multiple) {
    return (bytes + multiple - 1) / multiple * multiple;
}

static void *allocate(size_t bytes) {
    const size_t alignment = bytes >= HUGE_PAGE ? HUGE_PAGE : EP_ALIGNMENT;
    const size_t whole = round_up(bytes + 1, alignment);
    void *memory = aligned_alloc(alignment, whole);
#ifdef MADV_HUGEPAGE
    if (memory && alignment == HUGE_PAGE)
        madvise(memory, whole, MADV_HUGEPAGE);
#endif
    return memory;
}

/* The weights that are to be packed now, or NULL. Weights of another shape than the model's stay as they are.
 */
static const void *weights_of(const ep_graph *graph, const ep_tensors *tensors, int value) {
    const ep_value *weights = &graph->values[value];
    if (!tensors)
        return weights->data;
    return weights->withheld && ep_same_shape(&tensors->shapes[value], &weights->shape) ? tensors->data[value]
                                                                                        : NULL;
}

/* The first run sorts its jobs by name too, and by then ONNX Runtime has freed the names. */
static OrtStatus *keep_name(ep_graph *graph, ep_value *weights) {
    const char *name = ep_copy(graph, weights->name, strlen(weights->name) + 1);
    weights->name = name ? name : "";
    return name ? NULL : ep_no_memory();
}

static OrtStatus *add_jobs(packing *work, ep_group *group, const ep_tensors *tensors) {
    ep_graph *graph = &group->graph;
    for (ep_step *step = group->steps.at; step < group->steps.at + group->steps.count; step++) {
        if (!step->packs)
            continue;
        const ep_step layer = ep_plain_layer(step);
        const int value = ep_blocks_of(step) ? step->values.at[EP_BLOCKS_VALUES] : layer.b.value;
        const void *weights = weights_of(graph, tensors, value);
        ep_command command;
        if (!weights && !tensors)
            EP_TRY(keep_name(graph, &graph->values[value]));
        if (!weights)
            continue;
        if (ep_blocks_of(step))
            step->packed_bytes = ep_packed_blocks_bytes(step);
        else if (!ep_describe_example(graph, &layer, weights, &command, &step->packed_bytes))
            return ep_fail(ORT_EP_FAIL, "%s: the weights cannot be packed", step->name);
        work->jobs[work->count] = (job){step, group, weights, value, layer.kind, work->count, 0};
        work->count++;
    }
    return NULL;
}

static const ep_value *value_of(const job *todo) {
    return &todo->group->graph.values[todo->value];
}

/* Block-quantized weights come last, by their contents: a table that is tied to a product has another name.
 */
static int compare_blocks(const job *a, const job *b) {
    if (a->kind != EP_TYPED || b->kind != EP_TYPED)
        return (a->kind == EP_TYPED) - (b->kind == EP_TYPED);
    return ep_compare_blocks(&a->group->graph, a->step, &b->group->graph, b->step);
}

static int compare_jobs(const void *first, const void *second) {
    const job *a = first, *b = second;
    const int contents = compare_blocks(a, b);
    const int names = contents ? contents : strcmp(value_of(a)->name, value_of(b)->name);
    return names ? names : (a->order > b->order) - (a->order < b->order);
}

static bool pack_alike(const job *a, const job *b) {
    if (a->kind == EP_TYPED || b->kind == EP_TYPED)
        return compare_blocks(a, b) == 0;
    return *value_of(a)->name && strcmp(value_of(a)->name, value_of(b)->name) == 0 &&
           ep_same_shape(&value_of(a)->shape, &value_of(b)->shape) && a->kind == b->kind &&
           a->step->transpose_b == b->step->transpose_b && a->step->groups == b->step->groups &&
           a->step->packed_bytes == b->step->packed_bytes;
}

static size_t room_for(const job *todo) {
    return todo->layers ? round_up(todo->step->packed_bytes, EP_ALIGNMENT) : 0;
}

/* Layers that read one initializer in one way share its packed form. */
static void merge_jobs(packing *work) {
    qsort(work->jobs, work->count, sizeof *work->jobs, compare_jobs);
    for (job *leader = work->jobs, *next = leader; next < work->jobs + work->count; next++) {
        if (!pack_alike(leader, next))
            leader = next;
        leader->layers++;
        work->bytes += room_for(next);
    }
}

/* One conversion of a whole filter is several times quicker than gathering each of its taps while packing. */
static lw_status put_channels_last(lw_tensor *filters, void *room, lw_error *error) {
    lw_tensor from = *filters;
    const lw_tensor to = lw_dense(from.dtype, room, from.logical.rank, from.logical.sizes);
    if (from.logical.strides_bytes[from.logical.rank - 1] == (int64_t)lw_dtype_bytes(from.dtype))
        return LW_OK;
    from.quant = to.quant;
    filters->storage = to.storage;
    filters->logical = to.logical;
    const lw_convert_command convert = lw_make_convert(&from, &to);
    return lw_execute(NULL, &convert, sizeof convert, error);
}

/* Cuts off the room that the appendices did not need, and returns the new size. The offsets are those of
 * docs/reference/packed-weights.md. */
static size_t trim(uint8_t *packed, const lw_packed_info *info) {
    enum { SIZE_OF_ALL = 32, SIZE_OF_APPENDIX = 8, APPENDIX_HEADER = 64 };
    uint64_t used = info->bytes - info->appendix_bytes;
    while (used < info->bytes && memcmp(packed + used, &(uint32_t){0}, sizeof(uint32_t)) != 0) {
        uint64_t bytes = 0;
        memcpy(&bytes, packed + used + SIZE_OF_APPENDIX, sizeof bytes);
        used += APPENDIX_HEADER + bytes;
    }
    memcpy(packed + SIZE_OF_ALL, &used, sizeof used);
    return (size_t)used;
}

/* Gives back an entry of the layers that share a packed form. Those with one name for it are neighbours. */
static void release_entry(const job *first, int entry) {
    size_t readers = 0;
    const ep_value *last = NULL;
    for (const job *served = first; served < first + first->layers; served++) {
        const ep_group *group = served->group;
        const int index = ep_list_values(served->step).at[entry];
        if (index == NONE || group->constants[index])
            continue;
        const ep_value *value = &group->graph.values[index];
        readers = last && strcmp(last->name, value->name) == 0 ? readers + 1 : 1;
        ep_release_original(group->session, value, readers);
        last = value;
    }
}

static OrtStatus *pack_layer(const job *todo, void *filter_room, uint8_t *to) {
    const ep_step layer = ep_plain_layer(todo->step);
    ep_step *step = todo->step;
    ep_command command;
    lw_packed_info info;
    lw_error error;
    ep_describe_example(&todo->group->graph, &layer, todo->weights, &command, &step->packed_bytes);
    if ((todo->kind != EP_GEMM &&
         put_channels_last(&command.block.conv.weights, filter_room, &error) != LW_OK) ||
        lw_pack_weights(NULL, &command.block, command.bytes, to, step->packed_bytes, &error) != LW_OK ||
        lw_query_packed(to, step->packed_bytes, &info, &error) != LW_OK)
        return ep_fail(ORT_EP_FAIL, "%s: %s", step->name, error.message);
    step->packed_bytes = trim(to, &info);
    return NULL;
}

static OrtStatus *pack(const job *todo, void *filter_room, uint8_t *to) {
    const bool has_blocks = todo->kind == EP_TYPED;
    EP_TRY(has_blocks ? ep_pack_blocks(&todo->group->graph, todo->step, to)
                      : pack_layer(todo, filter_room, to));
    for (const job *served = todo; served < todo + todo->layers; served++) {
        served->step->packed = to;
        served->step->packed_bytes = todo->step->packed_bytes;
    }
    if (!has_blocks)
        release_entry(todo, EP_ENTRY_B);
    for (int entry = EP_BLOCKS_VALUES; has_blocks && entry <= EP_BLOCKS_ZEROS; entry++)
        release_entry(todo, entry);
    return NULL;
}

static void *pack_share(void *argument) {
    share *mine = argument;
    size_t largest_filter = 0, used = 0;
    for (const job *todo = mine->first; todo < mine->end; todo++) {
        const size_t plain = ep_stored_bytes(value_of(todo));
        if (todo->kind != EP_GEMM && todo->kind != EP_TYPED && plain > largest_filter)
            largest_filter = plain;
    }
    void *filter_room = malloc(largest_filter + 1);
    mine->status = filter_room ? NULL : ep_no_memory();
    for (const job *todo = mine->first; todo < mine->end && !mine->status; todo += todo->layers) {
        mine->status = pack(todo, filter_room, mine->room + used);
        used += room_for(todo);
    }
    ep_release_pages(mine->room + used, mine->room_bytes - used);
    ep_release_pages(filter_room, largest_filter);
    free(filter_room);
    return NULL;
}

/* Cuts the jobs into at most `most` runs of about equal size, and returns how many there are. */
static size_t share_out(const packing *work, size_t most, share *shares) {
    const job *next = work->jobs, *const end = next + work->count;
    size_t count = 0;
    for (uint8_t *room = work->block; next < end; room += shares[count++].room_bytes) {
        share *added = &shares[count];
        *added = (share){.first = next, .room = room};
        for (; next < end && added->room_bytes <= work->bytes / most; next += next->layers)
            added->room_bytes += room_for(next);
        added->end = next;
    }
    return count;
}

static OrtStatus *pack_all(packing *work, ep_group *const *groups, size_t count, const ep_tensors *tensors) {
    for (size_t i = 0; i < count; i++)
        EP_TRY(add_jobs(work, groups[i], tensors));
    if (!work->count)
        return NULL;
    merge_jobs(work);
    work->block = allocate(work->bytes);
    if (!work->block)
        return ep_no_memory();
    size_t most = 1;
    while (most < groups[0]->session->threads && most < work->bytes / BYTES_PER_THREAD && most < MOST_PACKERS)
        most++;
    share shares[MOST_PACKERS];
    const size_t packers = share_out(work, most, shares);
    /* ONNX Runtime lends its pool only to runs. */
    for (share *next = shares + 1; next < shares + packers; next++)
        next->has_thread = pthread_create(&next->thread, NULL, pack_share, next) == 0;
    OrtStatus *status = NULL;
    for (share *next = shares; next < shares + packers; next++) {
        if (next->has_thread)
            pthread_join(next->thread, NULL);
        else
            pack_share(next);
        if (status)
            ort->ReleaseStatus(next->status);
        else
            status = next->status;
    }
    return status;
}

OrtStatus *ep_pack_weights(ep_group *const *groups, size_t count, const ep_tensors *tensors, void **block) {
    size_t steps = 1;
    for (size_t i = 0; i < count; i++)
        steps += (size_t)groups[i]->steps.count;
    packing work = {.jobs = calloc(steps, sizeof(job))};
    OrtStatus *status = work.jobs ? pack_all(&work, groups, count, tensors) : ep_no_memory();
    *block = work.block;
    free(work.jobs);
    return status;
}
