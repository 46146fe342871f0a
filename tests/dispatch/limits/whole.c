/* Dense tensors of more than 4 GiB, with every element computed. So that they take little memory, all but
 * their two ends are one file, mapped again and again. The first and the last items must come out as they do
 * in a small command. Arguments name the samples to run; without any, all run. */
#include "tests/dispatch/limits/samples.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

enum { CHUNK = 2 << 20, END_ITEMS = 3 };

static sample big, ends[2];

static void require(bool holds, const char *what) {
    if (!holds) {
        fprintf(stderr, "%s: %s\n", big.name, what);
        exit(1);
    }
}

/* Untouched pages read as zeros and take no memory, so only an output needs the file. */
static uint8_t *map(size_t bytes, bool written) {
    const int access = PROT_READ | PROT_WRITE, file = memfd_create("middle", 0);
    uint8_t *start = mmap(NULL, bytes, access, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    require(start != MAP_FAILED && file >= 0 && ftruncate(file, CHUNK) == 0, "cannot map memory");
    madvise(start, bytes, MADV_HUGEPAGE);
    for (size_t at = CHUNK; written && at + (size_t)2 * CHUNK <= bytes; at += CHUNK)
        require(mmap(start + at, CHUNK, access, MAP_SHARED | MAP_FIXED | MAP_POPULATE, file, 0) != MAP_FAILED,
                "cannot map the file");
    close(file);
    return start;
}

static uint8_t *end_of(size_t which, size_t end) {
    const lw_tensor *whole = tensor_of(&big, which);
    return data_of(whole) + end * (whole->storage.nbytes - tensor_of(&ends[end], which)->storage.nbytes);
}

static void execute(const sample *job) {
    lw_error error;
    require(lw_execute(NULL, &job->header, job->bytes, &error) == LW_OK, error.message);
}

static void try_sample(size_t index) {
    guard_pool pool = {0};
    uint64_t item_bytes = 1;
    for (size_t end = 0; end < 2; end++) {
        make_sample(index, END_ITEMS, &ends[end]);
        fill_sample(&ends[end], &pool, 10 * end);
        execute(&ends[end]);
    }
    for (size_t i = 0; i < 2; i++)
        if (tensor_of(ends, i)->storage.nbytes / END_ITEMS > item_bytes)
            item_bytes = tensor_of(ends, i)->storage.nbytes / END_ITEMS;
    make_sample(index, (int64_t)(((uint64_t)1 << 32) / item_bytes) + 1 + END_ITEMS, &big);
    for (size_t i = 0; i < big.count; i++) {
        lw_storage *storage = &tensor_of(&big, i)->storage;
        storage->addr =
            i < big.with_items ? (uintptr_t)map(storage->nbytes, i == 0) : tensor_of(ends, i)->storage.addr;
        for (size_t end = 0; i && i < big.with_items && end < 2; end++)
            memcpy(end_of(i, end), data_of(tensor_of(&ends[end], i)), tensor_of(ends, i)->storage.nbytes);
    }
    execute(&big);
    for (size_t end = 0; end < 2; end++)
        require(
            !memcmp(end_of(0, end), data_of(tensor_of(&ends[end], 0)), tensor_of(ends, 0)->storage.nbytes),
            end ? "the last items differ" : "the first items differ");
    printf("%s: %.2f GiB to %.2f GiB\n", big.name, (double)tensor_of(&big, 1)->storage.nbytes / (1 << 30),
           (double)tensor_of(&big, 0)->storage.nbytes / (1 << 30));
    for (size_t i = 0; i < big.with_items; i++)
        munmap(data_of(tensor_of(&big, i)), tensor_of(&big, i)->storage.nbytes);
    guard_release(&pool);
}

int main(int count, char **names) {
    int done = 0;
    for (size_t index = 0; make_sample(index, 1, &big); index++) {
        bool wanted = count == 1;
        for (int i = 1; i < count; i++)
            wanted |= strcmp(names[i], big.name) == 0;
        if (wanted)
            try_sample(index);
        done += wanted;
    }
    require(count == 1 || done == count - 1, "an argument names no sample");
    return 0;
}
