/* Walks the Protocol Buffers fields of a model's file, and skips their contents. It serves to learn what ONNX
 * Runtime's graph no longer tells. */
#ifndef LANEWISE_ONNXRUNTIME_MODEL_FILE_H
#define LANEWISE_ONNXRUNTIME_MODEL_FILE_H

#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>

enum { EP_MODEL_GRAPH = 7, EP_GRAPH_INITIALIZER = 5, EP_TENSOR_NAME = 8 }; /* From onnx.proto. */
enum { EP_NAME_BYTES = 1024 };

typedef struct ep_reader {
    FILE *file;
    uint64_t at, size;
} ep_reader;

typedef struct ep_field {
    uint64_t number, value; /* The value of a length-delimited field is its length. */
    uint64_t end;
} ep_field;

/* It fails unless the path is a regular file. Close `file` afterwards. */
bool ep_open_model(const char *path, ep_reader *from);

/* Moves from one field to the next, in a message that stops at `end`. Start with `last->end` at its start. */
bool ep_next_field(ep_reader *from, uint64_t end, ep_field *last);

/* The text of the field that was just reached. One that is too long reads as empty. */
void ep_read_name(ep_reader *from, const ep_field *field, char name[EP_NAME_BYTES]);

#endif
