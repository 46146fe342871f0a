/* The provider's walk over a model's file. Any field may be taken for a message, and for a name. */
#include "tests/dispatch/fuzz/fuzz.h"
#include "tools/onnxruntime/model_file.h"

enum { MOST_DEPTH = 4 };

/* NOLINTNEXTLINE(misc-no-recursion): it stops at MOST_DEPTH. */
static void walk(ep_reader *from, const uint8_t *bytes, uint64_t start, uint64_t end, int depth) {
    uint64_t reached = start;
    for (ep_field field = {.end = start}; ep_next_field(from, end, &field); reached = field.end) {
        const uint64_t contents = from->at, length = field.end - contents;
        REQUIRE(reached < contents && contents <= field.end && field.end <= end);
        REQUIRE(ftello(from->file) == (off_t)contents);
        char name[EP_NAME_BYTES];
        ep_read_name(from, &field, name);
        REQUIRE(length < EP_NAME_BYTES ? !memcmp(name, bytes + contents, length) && !name[length] : !*name);
        if (depth < MOST_DEPTH)
            walk(from, bytes, contents, field.end, depth + 1);
    }
}

/* The file is the input and some zeros. It may have been cut short since its size was taken. */
void fuzz_one(source *input) {
    const size_t zeros = 1 + 8 * (size_t)take_below(input, 256);
    const size_t lost = take_rarely(input, 8) ? 16 : 0, size = input->left + zeros;
    uint8_t *bytes = fresh(size, 0);
    take_bytes(input, bytes, size);
    ep_reader from = {fmemopen(bytes, size, "rb"), .size = size + lost};
    REQUIRE(from.file);
    if (lost)
        for (ep_field field = {0}; ep_next_field(&from, from.size, &field);)
            REQUIRE(field.end <= from.size);
    else
        walk(&from, bytes, 0, from.size, 0);
    REQUIRE(fclose(from.file) == 0);
}

void make_seeds(void) {
    /* Two choices. Then a version, a graph with a name, an input and an initializer, and fixed-width fields.
     */
    static const char model[] = "\0\0\x08\x08\x3a\x15\x12\x01g\x5a\x09\x0a\x01x\x12\x04\x0a\x02\x08\x01"
                                "\x2a\x05\x42\x01w\x70\x01\x0dwxyz\x11stuvwxyz";
    add_seed(model, sizeof model - 1);
    add_seed("\xff\0\x42\x80\x08", 5); /* The shortest name that is too long. */
    add_random_seeds(8, 64);
}
