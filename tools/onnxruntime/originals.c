#include "originals.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

/* Smaller initializers hold too few whole pages. */
enum { LEAST_BYTES = 32 << 10, LONGEST_NAME = 1023 };

/* From onnx.proto. */
enum { MODEL_GRAPH = 7, GRAPH_INITIALIZER = 5, TENSOR_NAME = 8, TENSOR_DATA_LOCATION = 14 };
enum { VARINT = 0, FIXED_64 = 1, LENGTH_DELIMITED = 2, FIXED_32 = 5 };

typedef struct ep_spare {
    char *name;
    size_t readers;
} ep_spare;

static size_t bytes_of(const ep_value *value) {
    return (size_t)ep_element_count(&value->shape) * ep_dtype_bytes(value->dtype);
}

static bool is_candidate(const ep_value *value) {
    return value->constant && value->data && !value->is_output && bytes_of(value) >= LEAST_BYTES;
}

/* Reads a file's fields, and skips their contents. */
typedef struct reader {
    FILE *file;
    uint64_t at;
} reader;

typedef struct field {
    uint64_t number, value; /* The value of a length-delimited field is its length. */
    uint64_t end;
} field;

static bool read_varint(reader *from, uint64_t *value) {
    *value = 0;
    for (int shift = 0, byte = 0; shift < 64 && (byte = getc(from->file)) != EOF; shift += 7) {
        from->at++;
        *value |= (uint64_t)(byte & 127) << shift;
        if (byte < 128)
            return true;
    }
    return false;
}

/* Moves from one field to the next, in a message that stops at `end`. */
static bool next_field(reader *from, uint64_t end, field *last) {
    uint64_t key = 0;
    if (last->end >= end || (last->end != from->at && fseeko(from->file, (off_t)last->end, SEEK_SET) != 0))
        return false;
    from->at = last->end;
    if (!read_varint(from, &key))
        return false;
    const uint64_t type = key & 7;
    *last = (field){key >> 3, .value = type == FIXED_64 ? 8 : 4};
    if (type != FIXED_64 && type != FIXED_32 &&
        ((type != VARINT && type != LENGTH_DELIMITED) || !read_varint(from, &last->value)))
        return false;
    const uint64_t length = type == VARINT ? 0 : last->value;
    last->end = from->at + length;
    return from->at <= end && length <= end - from->at;
}

/* The value that a tensor in the file initializes, or NONE if the tensor's data lies elsewhere. */
static int read_tensor(reader *from, uint64_t end, const ep_graph *graph) {
    char name[LONGEST_NAME + 1] = "";
    for (field next = {.end = from->at}; next_field(from, end, &next);) {
        if (next.number == TENSOR_DATA_LOCATION && next.value)
            return NONE;
        if (next.number == TENSOR_NAME && next.end - from->at <= LONGEST_NAME) {
            const size_t length = fread(name, 1, (size_t)(next.end - from->at), from->file);
            name[length] = 0;
            from->at += length;
        }
    }
    return ep_find_value(graph, name);
}

static void mark_initializers_in(const char *path, const ep_graph *graph, bool *in_file) {
    struct stat facts;
    reader from = {.file = stat(path, &facts) == 0 && S_ISREG(facts.st_mode) ? fopen(path, "rbe") : NULL};
    if (!from.file)
        return;
    for (field part = {0}; next_field(&from, (uint64_t)facts.st_size, &part);)
        for (field item = {.end = from.at};
             part.number == MODEL_GRAPH && next_field(&from, part.end, &item);) {
            const bool wanted = item.number == GRAPH_INITIALIZER && item.end - from.at >= LEAST_BYTES;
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
        ep_release_pages(value->data, bytes_of(value));
}
