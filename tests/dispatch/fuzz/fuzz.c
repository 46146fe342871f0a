#include "tests/dispatch/fuzz/fuzz.h"

#include <stdio.h>
#include <sys/stat.h>

lw_error error;
bool replaying;

static const char *seed_folder;
static struct block {
    struct block *older;
    void *data;
} *blocks;
static struct {
    const void *result;
    void *copy;
    size_t bytes;
} watched;

void free_blocks(void) {
    while (blocks) {
        struct block *newest = blocks;
        blocks = newest->older;
        free(newest->data);
        free(newest);
    }
}

/* Short traces and a short quarantine save time and memory. */
const char *__asan_default_options(void) { /* NOLINT(bugprone-reserved-identifier,cert-dcl*) */
    return "malloc_context_size=3:quarantine_size_mb=16";
}

/* The first argument that is no flag is the corpus, which gets the seeds. Files are only run again. */
int LLVMFuzzerInitialize(const int *count, char ***words) {
    for (int i = *count; i-- > 1;)
        seed_folder = (*words)[i][0] == '-' ? seed_folder : (*words)[i];
    struct stat found;
    replaying = seed_folder && stat(seed_folder, &found) == 0 && S_ISREG(found.st_mode);
    if (seed_folder && !replaying)
        make_seeds();
    free_blocks();
    return 0;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t bytes) {
    fuzz_one(&(source){data, bytes});
    free_blocks();
    return 0;
}

void add_seed(const void *data, size_t bytes) {
    static unsigned count;
    char path[4096];
    snprintf(path, sizeof path, "%s/seed-%u", seed_folder, count++);
    FILE *file = fopen(path, "wb");
    REQUIRE(file && fwrite(data, 1, bytes, file) == bytes && fclose(file) == 0);
}

void add_random_seeds(size_t count, size_t bytes) {
    uint8_t *data = fresh(bytes, 0);
    for (size_t i = 0; i < count; i++) {
        fill_randomly(data, bytes, i);
        add_seed(data, bytes);
    }
}

void take_bytes(source *input, void *data, size_t bytes) {
    const size_t count = bytes < input->left ? bytes : input->left;
    memset(data, 0, bytes);
    if (count == 0)
        return;
    memcpy(data, input->next, count);
    input->next += count;
    input->left -= count;
}

uint64_t take_integer(source *input, size_t bytes) {
    uint64_t value = 0;
    take_bytes(input, &value, bytes);
    return value;
}

uint32_t take_below(source *input, uint32_t bound) {
    return (uint32_t)take_integer(input, bound > 256 ? 2 : 1) % bound;
}

bool take_rarely(source *input, uint32_t one_in) {
    return take_below(input, one_in) == one_in - 1;
}

int64_t take_extreme(source *input) {
    const uint32_t kind = take_below(input, 8);
    if (kind < 3)
        return (int64_t)take_below(input, 20) - 2;
    if (kind == 7)
        return (int64_t)take_integer(input, 8);
    const uint64_t power = (uint64_t)1 << take_below(input, kind == 3 ? 64 : 33);
    const uint64_t value = power + take_below(input, 3) - 1;
    return (int64_t)(take_rarely(input, 6) ? 0 - value : value);
}

/* Most of a descriptor is unused, so every other edit moves on to a byte that is not zero. */
bool damage(source *input, void *data, size_t bytes) {
    uint8_t *start = data;
    const int64_t edits = bytes ? TAKE_ONE(input, 0, 0, 0, 0, 1, 1, 2, 5) : 0;
    for (int64_t i = 0; i < edits; i++) {
        const uint32_t kind = take_below(input, 16);
        size_t width = (size_t)1 << kind % 4, at = take_integer(input, bytes > 65536 ? 3 : 2) % bytes;
        while ((kind & 4) && at + 1 < bytes && start[at] == 0)
            at++;
        at -= at % width;
        width = width < bytes - at ? width : bytes - at;
        uint64_t value = 0;
        if (kind & 8)
            memcpy(&value, start + at, width);
        value += (uint64_t)take_extreme(input);
        memcpy(start + at, &value, width);
    }
    return edits != 0;
}

void *fresh(size_t bytes, int filler) {
    struct block *made = malloc(sizeof *made);
    REQUIRE(made);
    *made = (struct block){blocks, malloc(bytes)}; /* NOLINT(*.UnixAPI): the sanitizer allocates 0 bytes. */
    blocks = made;
    REQUIRE(made->data);
    return memset(made->data, filler, bytes);
}

void *copy_of(const void *data, size_t bytes) {
    return bytes ? memcpy(fresh(bytes, 0), data, bytes) : fresh(0, 0);
}

__attribute__((no_sanitize("coverage", "address", "undefined"))) void fill_randomly(void *data, size_t bytes,
                                                                                    uint64_t seed) {
    for (size_t i = 0; i < bytes; i++) {
        seed = seed * 6364136223846793005U + 1442695040888963407U;
        ((uint8_t *)data)[i] = (uint8_t)((seed ^ seed >> 23) * 0x9e3779b97f4a7c15U >> 56);
    }
}

void broken_promise(const char *text, const char *file, int line) {
    dprintf(2, "%s:%d: broken: %s\nThe last message: %.255s\n", file, line, text,
            error.message[0] == '~' ? "" : error.message);
    abort();
}

void before_call(const void *result, size_t bytes) {
    memset(&error, '~', sizeof error);
    watched.result = result;
    watched.bytes = bytes;
    watched.copy = bytes ? malloc(bytes) : NULL;
    REQUIRE(watched.copy || !bytes);
    if (bytes)
        memcpy(watched.copy, result, bytes);
}

bool after_call(lw_status status) {
    if (status != LW_OK) {
        REQUIRE(status == LW_INVALID || status == LW_UNSUPPORTED || status == LW_NO_MEMORY);
        REQUIRE(memchr(error.message, 0, sizeof error.message) && strstr(error.message, ": "));
        REQUIRE(!watched.bytes || memcmp(watched.copy, watched.result, watched.bytes) == 0);
    }
    free(watched.copy);
    return status == LW_OK;
}
