#include "originals.h"

#include "model_file.h"

#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

/* Smaller initializers hold too few whole pages. */
enum { LEAST_BYTES = 32 << 10 };

enum { TENSOR_DATA_LOCATION = 14 }; /* From onnx.proto. */

typedef struct ep_spare {
    char *name;
    size_t readers;
} ep_spare;

static bool is_candidate(const ep_value *value) {
    return value->constant && value->data && !value->is_output && ep_stored_bytes(value) >= LEAST_BYTES;
}

/* The value that a tensor in the file initializes, or NONE if the tensor's data lies elsewhere. */
static int read_tensor(ep_reader *from, uint64_t end, const ep_graph *graph) {
    char name[EP_NAME_BYTES] = "";
    for (ep_field next = {.end = from->at}; ep_next_field(from, end, &next);) {
        if (next.number == TENSOR_DATA_LOCATION && next.value)
            return NONE;
        if (next.number == EP_TENSOR_NAME)
            ep_read_name(from, &next, name);
    }
    return ep_find_value(graph, name);
}

static void mark_initializers_in(const char *path, const ep_graph *graph, bool *in_file) {
    ep_reader from;
    if (!ep_open_model(path, &from))
        return;
    for (ep_field part = {0}; ep_next_field(&from, from.size, &part);)
        for (ep_field item = {.end = from.at};
             part.number == EP_MODEL_GRAPH && ep_next_field(&from, part.end, &item);) {
            const bool wanted = item.number == EP_GRAPH_INITIALIZER && item.end - from.at >= LEAST_BYTES;
            const int value = wanted ? read_tensor(&from, item.end, graph) : NONE;
            if (value != NONE)
                in_file[value] = true;
        }
    (void)fclose(from.file);
}

static bool is_in_external_file(const ep_value *value) {
    OrtExternalInitializerInfo *info = NULL;
    if (!ep_succeeds(ort->ValueInfo_GetExternalInitializerInfo(value->handle, &info)) || !info)
        return false;
    ort->ReleaseExternalInitializerInfo(info);
    return true;
}

/* Options refuse a second external initializer of one name. */
static bool is_given_by_caller(const ep_graph *graph, const ep_value *value) {
    const OrtValue *tensor = graph->stand_in;
    return !ep_succeeds(ort->AddExternalInitializers(graph->options, &value->name, &tensor, 1));
}

static int compare_names(const void *first, const void *second) {
    return strcmp(((const ep_spare *)first)->name, ((const ep_spare *)second)->name);
}

void ep_forget_spare(ep_session *session) {
    while (session->spare_count)
        free(session->spare[--session->spare_count].name);
    free(session->spare);
    session->spare = NULL;
}

OrtStatus *ep_list_spare(const OrtGraph *source, ep_graph *graph, ep_session *session) {
    const char *path = NULL;
    size_t candidates = 0;
    for (int i = 0; i < graph->value_count; i++)
        candidates += is_candidate(&graph->values[i]);
    if (!candidates)
        return NULL;
    EP_TRY(ort->Graph_GetModelPath(source, &path));
    bool *in_file = ep_allocate(graph, (size_t)graph->value_count, sizeof *in_file);
    session->spare = calloc(candidates, sizeof *session->spare);
    if (!in_file || !session->spare)
        return ep_no_memory();
    mark_initializers_in(path, graph, in_file);
    for (int i = 0; i < graph->value_count; i++) {
        const ep_value *value = &graph->values[i];
        if (!is_candidate(value) || !(in_file[i] || is_in_external_file(value)) ||
            is_given_by_caller(graph, value))
            continue;
        char *name = strdup(value->name);
        if (!name)
            return ep_no_memory();
        session->spare[session->spare_count++] = (ep_spare){name, (size_t)value->readers};
    }
    qsort(session->spare, session->spare_count, sizeof *session->spare, compare_names);
    return NULL;
}

void ep_release_pages(const void *data, size_t bytes) {
    const size_t page = (size_t)sysconf(_SC_PAGESIZE), before = -(uintptr_t)data % page;
    if (bytes >= before + page)
        madvise((char *)data + before, (bytes - before) / page * page, MADV_DONTNEED);
}

void ep_release_original(const ep_session *session, const ep_value *value, size_t readers) {
    if (!value->constant || !session->spare_count)
        return;
    const ep_spare wanted = {.name = (char *)value->name};
    const ep_spare *found =
        bsearch(&wanted, session->spare, session->spare_count, sizeof wanted, compare_names);
    if (found && found->readers == readers)
        ep_release_pages(value->data, ep_stored_bytes(value));
}
