/* A stream whose text ends up in memory. */
#include "tools/cli/export/export.h"

#include <stdlib.h>

#ifdef _WIN32
/* Windows has no open_memstream, and its tmpfile needs the right to write to the drive's root. The letters T
 * and D keep the file in the cache, and delete it when it is closed. */
FILE *open_text(gathered_text *text) {
    char *path = _tempnam(NULL, "lanewise");
    text->stream = path ? fopen(path, "w+bTD") : NULL;
    free(path);
    if (!text->stream)
        fail("cannot make a temporary file in the folder that TMP names");
    return text->stream;
}

void close_text(gathered_text *text) {
    const int64_t bytes = _ftelli64(text->stream);
    if (bytes < 0 || ferror(text->stream) || fseek(text->stream, 0, SEEK_SET) != 0)
        fail("cannot write a temporary file in the folder that TMP names");
    text->bytes = (size_t)bytes;
    text->data = allocate(text->bytes + 1);
    if (fread(text->data, 1, text->bytes, text->stream) != text->bytes || fclose(text->stream) != 0)
        fail("cannot read a temporary file back");
}
#else
FILE *open_text(gathered_text *text) {
    text->stream = open_memstream(&text->data, &text->bytes);
    if (!text->stream)
        fail("there is no memory for the exported text");
    return text->stream;
}

void close_text(gathered_text *text) {
    if (ferror(text->stream) || fclose(text->stream) != 0)
        fail("there is no memory for the exported text");
}
#endif
