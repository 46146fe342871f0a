#include "protobuf.h"

#include <stdlib.h>
#include <string.h>

enum { VARINT = 0, WITH_LENGTH = 2, FOUR_BYTES = 5 };

/* Every length is padded to five groups of 7 bits, so that it can be filled in afterwards. */
enum { LENGTH_BYTES = 5 };

static void append(ep_message *message, const void *data, size_t bytes) {
    message->failed |= bytes > INT32_MAX - message->bytes;
    if (!message->failed && message->bytes + bytes > message->room) {
        message->room = 2 * (message->bytes + bytes);
        uint8_t *larger = realloc(message->data, message->room);
        message->data = larger ? larger : message->data;
        message->failed = !larger;
    }
    if (message->failed || !bytes)
        return;
    memcpy(message->data + message->bytes, data, bytes);
    message->bytes += bytes;
}

static void append_varint(ep_message *message, uint64_t value) {
    for (; value > 127; value >>= 7)
        append(message, &(uint8_t){(uint8_t)(value | 128)}, 1);
    append(message, &(uint8_t){(uint8_t)value}, 1);
}

static void append_key(ep_message *message, int field, int encoding) {
    append_varint(message, (uint64_t)(field << 3 | encoding));
}

void ep_put_integer(ep_message *message, int field, int64_t value) {
    append_key(message, field, VARINT);
    append_varint(message, (uint64_t)value);
}

void ep_put_float(ep_message *message, int field, const void *value) {
    append_key(message, field, FOUR_BYTES);
    append(message, value, sizeof(float));
}

void ep_put_bytes(ep_message *message, int field, const void *data, size_t bytes) {
    append_key(message, field, WITH_LENGTH);
    append_varint(message, bytes);
    append(message, data, bytes);
}

void ep_put_text(ep_message *message, int field, const char *text) {
    ep_put_bytes(message, field, text, strlen(text));
}

size_t ep_begin_field(ep_message *message, int field) {
    append_key(message, field, WITH_LENGTH);
    append(message, (uint8_t[LENGTH_BYTES]){0}, LENGTH_BYTES);
    return message->bytes;
}

void ep_end_field(ep_message *message, size_t start) {
    size_t length = message->bytes - start;
    for (size_t left = LENGTH_BYTES; left && !message->failed; left--, length >>= 7)
        message->data[start - left] = (uint8_t)((length & 127) | (left > 1 ? 128 : 0));
}
