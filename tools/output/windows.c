/* output.h on Windows. Bytes are gathered in memory. At the end, each file is written under a temporary name
 * beside its own, and then renamed. */
#include "output.h"

#include <io.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <windows.h>

enum { PATH_BYTES = 4096, MOST_AT_ONCE = 1 << 24, STANDARD_OUTPUT = 1 };

typedef struct input {
    struct input *next;
    BY_HANDLE_FILE_INFORMATION identity;
} input;

typedef struct output {
    struct output *next;
    const char *path;
    char name[PATH_BYTES], temporary[PATH_BYTES + 32]; /* The name is whole, and has links followed. */
    bool is_stream;
    uint8_t *data;
    size_t bytes;
} output;

static input *inputs;
static output *outputs;

static _Noreturn void give_up(const char *path, const char *cause) {
    for (const output *file = outputs; file; file = file->next)
        DeleteFileA(file->temporary);
    cannot_write(path, cause);
}

static void require(bool succeeded, const char *path) {
    char cause[256] = "";
    if (succeeded)
        return;
    const DWORD flags =
        FORMAT_MESSAGE_FROM_SYSTEM | FORMAT_MESSAGE_IGNORE_INSERTS | FORMAT_MESSAGE_MAX_WIDTH_MASK;
    FormatMessageA(flags, NULL, GetLastError(), 0, cause, sizeof cause, NULL);
    give_up(path, cause);
}

static void *take_memory(uint64_t bytes, const char *path) {
    void *memory = bytes < SIZE_MAX ? calloc((size_t)bytes + 1, 1) : NULL;
    if (!memory)
        give_up(path, "there is no memory for it");
    return memory;
}

static HANDLE handle_of(int descriptor) {
    return (HANDLE)_get_osfhandle(descriptor); // NOLINT(performance-no-int-to-ptr)
}

static HANDLE open_file(const char *path, DWORD access, DWORD creation) {
    const DWORD sharing = FILE_SHARE_READ | FILE_SHARE_WRITE | FILE_SHARE_DELETE;
    return CreateFileA(path, access, sharing, NULL, creation, FILE_FLAG_BACKUP_SEMANTICS, NULL);
}

/* It fails for a pipe or a device. */
static bool identify(HANDLE file, BY_HANDLE_FILE_INFORMATION *identity) {
    return GetFileType(file) == FILE_TYPE_DISK && GetFileInformationByHandle(file, identity);
}

static bool is_file(HANDLE file, const BY_HANDLE_FILE_INFORMATION *other) {
    BY_HANDLE_FILE_INFORMATION own;
    return identify(file, &own) && own.dwVolumeSerialNumber == other->dwVolumeSerialNumber &&
           own.nFileIndexHigh == other->nFileIndexHigh && own.nFileIndexLow == other->nFileIndexLow;
}

bool shares_stream(const char *path, int descriptor) {
    BY_HANDLE_FILE_INFORMATION stream;
    const bool is_dash = strcmp(path, "-") == 0;
    if (is_dash && descriptor == STANDARD_OUTPUT)
        return true;
    if (!identify(handle_of(descriptor), &stream))
        return is_dash && handle_of(descriptor) == handle_of(STANDARD_OUTPUT);
    HANDLE file = is_dash ? handle_of(STANDARD_OUTPUT) : open_file(path, 0, OPEN_EXISTING);
    const bool shares = is_file(file, &stream);
    if (!is_dash)
        CloseHandle(file);
    return shares;
}

void protect_input(int descriptor) {
    BY_HANDLE_FILE_INFORMATION identity;
    if (!identify(handle_of(descriptor), &identity))
        return;
    if (is_file(handle_of(STANDARD_OUTPUT), &identity))
        give_up("to standard output", "it is also an input");
    input *added = take_memory(sizeof *added, "the output");
    *added = (input){inputs, identity};
    inputs = added;
}

static void check_existing(HANDLE old, output *file) {
    BY_HANDLE_FILE_INFORMATION identity;
    file->is_stream = !identify(old, &identity);
    if (file->is_stream)
        return;
    if (identity.dwFileAttributes & (FILE_ATTRIBUTE_DIRECTORY | FILE_ATTRIBUTE_READONLY))
        give_up(file->path,
                identity.dwFileAttributes & FILE_ATTRIBUTE_DIRECTORY ? "it is a folder" : "it is read-only");
    for (const input *other = inputs; other; other = other->next)
        if (is_file(old, &other->identity))
            give_up(file->path, "it is also an input, and would be overwritten");
    require(GetFinalPathNameByHandleA(old, file->name, PATH_BYTES, 0) - 1 < PATH_BYTES - 1, file->path);
}

static void locate(const char *path, output *file) {
    *file = (output){.path = path, .is_stream = shares_stream(path, STANDARD_OUTPUT)};
    if (file->is_stream)
        return;
    require(GetFullPathNameA(path, PATH_BYTES, file->name, NULL) - 1 < PATH_BYTES - 1, path);
    HANDLE old = open_file(path, 0, OPEN_EXISTING);
    require(old != INVALID_HANDLE_VALUE || GetLastError() == ERROR_FILE_NOT_FOUND, path);
    if (old != INVALID_HANDLE_VALUE) {
        check_existing(old, file);
        CloseHandle(old);
    }
    for (const output *other = outputs; other && !file->is_stream; other = other->next)
        if (lstrcmpiA(other->name, file->name) == 0)
            give_up(path, "another output goes there too");
}

void check_output(const char *path) {
    output file;
    locate(path, &file);
}

uint8_t *open_output(const char *path, uint64_t bytes) {
    output *file = take_memory(sizeof *file, path), **end = &outputs;
    locate(path, file);
    file->data = take_memory(bytes, path);
    file->bytes = (size_t)bytes;
    while (*end)
        end = &(*end)->next;
    *end = file;
    return file->data;
}

static void write_out(output *file) {
    const bool is_standard = !*file->name;
    if (!file->is_stream)
        snprintf(file->temporary, sizeof file->temporary, "%s.lanewise-%lu", file->name,
                 GetCurrentProcessId());
    HANDLE target = is_standard       ? handle_of(STANDARD_OUTPUT)
                    : file->is_stream ? open_file(file->name, GENERIC_WRITE, OPEN_EXISTING)
                                      : open_file(file->temporary, GENERIC_WRITE, CREATE_NEW);
    require(target != INVALID_HANDLE_VALUE, file->path);
    DWORD count = 0;
    for (size_t done = 0; done < file->bytes; done += count) {
        const size_t rest = file->bytes - done;
        require(WriteFile(target, file->data + done, rest < MOST_AT_ONCE ? (DWORD)rest : MOST_AT_ONCE, &count,
                          NULL),
                file->path);
    }
    require(file->is_stream || FlushFileBuffers(target), file->path);
    require(is_standard || CloseHandle(target), file->path);
}

void commit_outputs(void) {
    for (output *file = outputs; file; file = file->next)
        write_out(file);
    while (outputs) {
        output *file = outputs;
        require(file->is_stream || MoveFileExA(file->temporary, file->name, MOVEFILE_REPLACE_EXISTING),
                file->path);
        outputs = file->next;
        free(file->data);
        free(file);
    }
}
