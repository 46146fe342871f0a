/* Where a descriptor's elements lie, worked out from the ABI without the library's help. */
#ifndef LW_TESTS_ELEMENTS_H
#define LW_TESTS_ELEMENTS_H

#include <lanewise/lanewise.h>

#include <stdbool.h>

size_t element_count(const lw_tensor *tensor);

/* Steps a row-major index. False once it has wrapped to zeros. */
bool next_index(int64_t *index, const int64_t *sizes, uint32_t rank);

/* Where each element lies, in row-major order, from element (0, ..., 0). */
typedef struct element_map {
    struct place {
        int64_t offset, byte_step;
    } *places;
    int64_t tiled_bytes;
} element_map;

element_map map_elements(const lw_tensor *tensor);
uint64_t read_element(const uint8_t *origin, struct place at, size_t bytes);
void write_element(uint8_t *origin, struct place at, size_t bytes, uint64_t bits);
void zero_stored_bytes(const lw_tensor *tensor, const element_map *map, uint8_t *origin);

#endif
