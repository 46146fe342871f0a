/* The converter's specification, written a second time: index formulas and long double arithmetic. */
#ifndef LW_TESTS_CONVERT_REFERENCE_H
#define LW_TESTS_CONVERT_REFERENCE_H

#include <lanewise/lanewise.h>

#include <stdbool.h>

size_t element_count(const lw_tensor *tensor);
bool is_float(uint32_t dtype);
long double least_of(uint32_t dtype);
long double most_of(uint32_t dtype);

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

/* The bits of `value` in any dtype, rounded once. */
uint64_t encode(long double value, uint32_t dtype, uint32_t round_mode);

/* What the command makes of `source` in `target`; both stand for the start of their tensor's storage. */
void reference_convert(const lw_convert_command *command, const uint8_t *source, uint8_t *target);

#endif
