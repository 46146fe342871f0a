/* Which way up a picture is stored. */
#include "picture.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

/* Zero past the end. */
static uint32_t tiff_number(const uint8_t *tiff, size_t bytes, uint64_t offset, unsigned length) {
    uint32_t value = 0;
    for (unsigned i = 0; i < length && offset + length <= bytes; i++)
        value = value << 8 | tiff[offset + (tiff[0] == 'I' ? length - 1 - i : i)];
    return value;
}

/* Like a viewer, it takes damaged EXIF data for none. */
unsigned exif_orientation(const uint8_t *tiff, size_t bytes) {
    enum { ORIENTATION = 0x112, LONG = 4, ENTRY_BYTES = 12 };
    static const char mark[] = "Exif\0";
    if (bytes >= sizeof mark && memcmp(tiff, mark, sizeof mark - 1) == 0) {
        tiff += sizeof mark;
        bytes -= sizeof mark;
    }
    const uint64_t directory = tiff_number(tiff, bytes, 4, 4);
    for (uint64_t i = 0, count = tiff_number(tiff, bytes, directory, 2); i < count; i++) {
        const uint64_t entry = directory + 2 + ENTRY_BYTES * i;
        if (tiff_number(tiff, bytes, entry, 2) == ORIENTATION) {
            const bool is_long = tiff_number(tiff, bytes, entry + 2, 2) == LONG;
            const uint32_t value = tiff_number(tiff, bytes, entry + 8, is_long ? 4 : 2);
            return value >= 1 && value <= 8 ? value : 1;
        }
    }
    return 0;
}

/* XMP holds it as an attribute or as an element. */
unsigned xmp_orientation(const uint8_t *xmp, size_t bytes) {
    static const char name[] = "tiff:Orientation", *const openings[] = {"=\"", "='", ">"};
    const size_t length = sizeof name - 1;
    for (size_t start = 0; start + length + 3 <= bytes; start++) {
        if (memcmp(xmp + start, name, length) != 0)
            continue;
        for (size_t i = 0; i < COUNT_OF(openings); i++) {
            const uint8_t *rest = xmp + start + length, digit = rest[strlen(openings[i])];
            if (memcmp(rest, openings[i], strlen(openings[i])) == 0 && digit >= '1' && digit <= '8')
                return (unsigned)(digit - '0');
        }
    }
    return 0;
}

/* ImageMagick's form: an empty line, a name, a length, and then lines of hexadecimal digits. */
unsigned raw_profile_orientation(const char *text) {
    for (int line = 0; line < 3; line++) {
        text += strcspn(text, "\n");
        text += *text != 0;
    }
    uint8_t *exif = allocate(strlen(text) / 2);
    size_t bytes = 0;
    for (;
         text += strspn(text, " \r\n"), isxdigit((unsigned char)text[0]) && isxdigit((unsigned char)text[1]);
         text += 2)
        exif[bytes++] = (uint8_t)strtoul((const char[]){text[0], text[1], 0}, NULL, 16);
    const unsigned orientation = exif_orientation(exif, bytes);
    free(exif);
    return orientation;
}

lw_tensor upright_tensor(const picture *image) {
    /* For each orientation: whether the stored rows, and the stored columns, are walked backwards. */
    static const bool backwards[2][9] = {{[3] = true, [4] = true, [6] = true, [7] = true},
                                         {[2] = true, [3] = true, [7] = true, [8] = true}};
    const unsigned orientation = image->orientation;
    const bool transposed = orientation >= 5;
    const int64_t stored[] = {image->height, image->width};
    const int64_t steps[] = {(int64_t)image->width * image->pixel_bytes, image->pixel_bytes};
    int64_t sizes[] = {0, 0, image->channels}, strides[] = {0, 0, 1};
    const uint8_t *corner = image->pixels;
    for (unsigned axis = 0; axis < 2; axis++) {
        const bool reversed = backwards[axis][orientation];
        sizes[axis ^ transposed] = stored[axis];
        strides[axis ^ transposed] = reversed ? -steps[axis] : steps[axis];
        corner += reversed ? (stored[axis] - 1) * steps[axis] : 0;
    }
    return lw_strided(LW_UINT8, corner, 3, sizes, strides);
}
