#include "model_file.h"

#include <sys/stat.h>

enum { VARINT = 0, FIXED_64 = 1, LENGTH_DELIMITED = 2, FIXED_32 = 5 };

bool ep_open_model(const char *path, ep_reader *from) {
    struct stat facts;
    if (stat(path, &facts) != 0 || !S_ISREG(facts.st_mode))
        return false;
    *from = (ep_reader){fopen(path, "rbe"), .size = (uint64_t)facts.st_size};
    return from->file != NULL;
}

static bool read_varint(ep_reader *from, uint64_t *value) {
    *value = 0;
    for (int shift = 0, byte = 0; shift < 64 && (byte = getc(from->file)) != EOF; shift += 7) {
        from->at++;
        *value |= (uint64_t)(byte & 127) << shift;
        if (byte < 128)
            return true;
    }
    return false;
}

bool ep_next_field(ep_reader *from, uint64_t end, ep_field *last) {
    uint64_t key = 0;
    if (last->end >= end || (last->end != from->at && fseeko(from->file, (off_t)last->end, SEEK_SET) != 0))
        return false;
    from->at = last->end;
    if (!read_varint(from, &key))
        return false;
    const uint64_t type = key & 7;
    *last = (ep_field){key >> 3, .value = type == FIXED_64 ? 8 : 4};
    if (type != FIXED_64 && type != FIXED_32 &&
        ((type != VARINT && type != LENGTH_DELIMITED) || !read_varint(from, &last->value)))
        return false;
    const uint64_t length = type == VARINT ? 0 : last->value;
    last->end = from->at + length;
    return from->at <= end && length <= end - from->at;
}

void ep_read_name(ep_reader *from, const ep_field *field, char name[EP_NAME_BYTES]) {
    const uint64_t bytes = field->end - from->at;
    const size_t length = bytes < EP_NAME_BYTES ? fread(name, 1, (size_t)bytes, from->file) : 0;
    name[length] = 0;
    from->at += length;
}
