/* Packing the weights of several groups into one block. Creating a session waits for this, and most of its
 * time would go into touching new pages, so the block is one that can have huge pages. */
#include "group.h"

#include <stdatomic.h>
#include <stdlib.h>
#include <sys/mman.h>

/* A thread that has fewer bytes to write does not repay its start. */
enum { HUGE_PAGE = 2 << 20, BYTES_PER_THREAD = 4 << 20, MOST_PACKERS = 8 };

typedef struct job {
    ep_step *step;
    ep_command command;
    size_t offset;
    lw_status status;
    lw_error error;
} job;

typedef struct packing {
    job *jobs;
    size_t count, bytes;
    size_t largest_filter;
    uint8_t *block;
    atomic_size_t next;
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
static const void *weights_of(const ep_graph *graph, const ep_frame *frame, const ep_step *step) {
    const ep_value *weights = step->packs ? &graph->values[step->b.value] : NULL;
    if (!weights || !frame)
        return weights ? weights->data : NULL;
    return weights->withheld && ep_same_shape(&frame->shapes[step->b.value], &weights->shape)
               ? frame->data[step->b.value]
               : NULL;
}

static OrtStatus *add_jobs(packing *work, ep_group *group, const ep_frame *frame) {
    const ep_graph *graph = &group->graph;
    for (ep_step *step = group->steps.at; step < group->steps.at + group->steps.count; step++) {
        const void *weights = weights_of(graph, frame, step);
        if (!weights)
            continue;
        job *added = &work->jobs[work->count++];
        *added =
            (job){.step = step, .offset = work->bytes, .status = LW_NO_MEMORY, .error = {"out of memory"}};
        if (!ep_describe_example(graph, step, weights, &added->command, &step->packed_bytes))
            return ep_fail(ORT_EP_FAIL, "%s: the weights cannot be packed", step->name);
        work->bytes += round_up(step->packed_bytes, EP_ALIGNMENT);
        const size_t plain = (size_t)ep_element_count(&graph->values[step->b.value].shape);
        if (step->kind != EP_GEMM && plain > work->largest_filter)
            work->largest_filter = plain;
    }
    return NULL;
}

/* One conversion of a whole filter is several times quicker than gathering each of its taps while packing. */
static lw_status put_channels_last(lw_tensor *filters, void *room, lw_error *error) {
    lw_tensor from = *filters;
    const lw_tensor to = lw_dense(from.dtype, room, from.logical.rank, from.logical.sizes);
    if (from.logical.strides_bytes[from.logical.rank - 1] == 1)
        return LW_OK;
    from.quant = to.quant;
    filters->storage = to.storage;
    filters->logical = to.logical;
    const lw_convert_command convert = lw_make_convert(&from, &to);
    return lw_execute(NULL, &convert, sizeof convert, error);
}

/* The last layers are the largest, so they go first. */
static void *pack_jobs(void *argument) {
    packing *work = argument;
    void *room = malloc(work->largest_filter + 1);
    for (size_t i = 0; room && (i = atomic_fetch_add(&work->next, 1)) < work->count;) {
        job *mine = &work->jobs[work->count - 1 - i];
        ep_command *command = &mine->command;
        mine->status = LW_OK;
        if (mine->step->kind != EP_GEMM)
            mine->status = put_channels_last(&command->block.conv.conv.weights, room, &mine->error);
        if (mine->status == LW_OK)
            mine->status = lw_pack_weights(NULL, &command->block, command->bytes, work->block + mine->offset,
                                           mine->step->packed_bytes, &mine->error);
        mine->step->packed = mine->status == LW_OK ? work->block + mine->offset : NULL;
    }
    free(room);
    return NULL;
}

static OrtStatus *pack_all(packing *work, ep_group *const *groups, size_t count, const ep_frame *frame) {
    const uint32_t threads = groups[0]->session->threads;
    for (size_t i = 0; i < count; i++)
        EP_TRY(add_jobs(work, groups[i], frame));
    work->block = allocate(work->bytes);
    if (!work->block)
        return ep_no_memory();
    /* ONNX Runtime lends its pool only to runs. */
    pthread_t packers[MOST_PACKERS];
    size_t started = 0;
    while (started + 1 < threads && started + 1 < work->bytes / BYTES_PER_THREAD && started < MOST_PACKERS &&
           pthread_create(&packers[started], NULL, pack_jobs, work) == 0)
        started++;
    pack_jobs(work);
    while (started)
        pthread_join(packers[--started], NULL);
    for (const job *done = work->jobs; done < work->jobs + work->count; done++)
        if (done->status != LW_OK)
            return ep_fail(ORT_EP_FAIL, "%s: %s", done->step->name, done->error.message);
    return NULL;
}

OrtStatus *ep_pack_weights(ep_group *const *groups, size_t count, const ep_frame *frame, void **block) {
    size_t steps = 1;
    for (size_t i = 0; i < count; i++)
        steps += (size_t)groups[i]->steps.count;
    packing work = {.jobs = calloc(steps, sizeof(job))};
    OrtStatus *status = work.jobs ? pack_all(&work, groups, count, frame) : ep_no_memory();
    *block = work.block;
    free(work.jobs);
    return status;
}
