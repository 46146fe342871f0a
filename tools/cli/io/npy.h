/* numpy's .npy files, versions 1 to 3. */
#ifndef LW_CLI_NPY_H
#define LW_CLI_NPY_H

#include "files.h"

typedef struct npy_shape {
    uint32_t dtype, rank;
    int64_t sizes[LW_MAX_RANK];
} npy_shape;

typedef struct npy_array {
    npy_shape shape;
    unsigned version;
    bool fortran_order, big_endian;
    uint8_t *data; /* Little-endian, whatever the file was. */
    size_t bytes;
} npy_array;

/* By its name or its first bytes. */
bool is_npy(const input_file *file);

/* Fails with the cause unless the file holds exactly one array. */
npy_array read_npy(const input_file *file);
lw_tensor npy_tensor(const npy_array *array);

/* open_output for a row-major array. Writes the header, and gives the place of the data. */
uint8_t *open_npy_output(const char *path, const npy_shape *shape);

#endif
