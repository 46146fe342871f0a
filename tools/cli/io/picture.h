/* PNG and JPEG files. */
#ifndef LW_CLI_PICTURE_H
#define LW_CLI_PICTURE_H

#include "files.h"

enum { MAX_PICTURE_PIXELS = 1 << 28 };

typedef struct picture {
    const char *path;
    uint8_t *pixels; /* Rows without gaps, as they are stored. The caller frees them. */
    uint32_t width, height;
    uint32_t channels;    /* Grey or RGB; */
    uint32_t pixel_bytes; /* and one more byte, if that was alpha or black. */
    unsigned orientation; /* EXIF's 1 to 8, or 0. */
} picture;

/* Goes by the file's content, and fails with the cause. */
picture read_picture(const char *path);

/* [H, W, C], with strides that turn it upright. */
lw_tensor upright_tensor(const picture *image);

void write_png(const picture *image);

/* What the decoders share. */
void decode_png(const input_file *file, picture *image);
void decode_jpeg(const input_file *file, picture *image);
void check_picture_size(const picture *image);
void allocate_pixels(picture *image);

/* These give 0 if the data has no orientation. As in Pillow, EXIF comes before XMP. */
unsigned exif_orientation(const uint8_t *tiff, size_t bytes);
unsigned raw_profile_orientation(const char *text);
unsigned xmp_orientation(const uint8_t *xmp, size_t bytes);

#endif
