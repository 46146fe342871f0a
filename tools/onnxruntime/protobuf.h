/* Writing Protocol Buffers, as far as a model of one node needs. */
#ifndef LANEWISE_ONNXRUNTIME_PROTOBUF_H
#define LANEWISE_ONNXRUNTIME_PROTOBUF_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Start with zeros, and free `data`. */
typedef struct ep_message {
    uint8_t *data;
    size_t bytes, room;
    bool failed; /* Memory ran out, or the message passed 2 GiB. */
} ep_message;

void ep_put_integer(ep_message *message, int field, int64_t value);
void ep_put_float(ep_message *message, int field, const void *value);
void ep_put_bytes(ep_message *message, int field, const void *data, size_t bytes);
void ep_put_text(ep_message *message, int field, const char *text);

/* What is put between these two is a message within the message. */
size_t ep_begin_field(ep_message *message, int field);
void ep_end_field(ep_message *message, size_t start);

#endif
