/* Compiles only if the provider's tables agree with the headers of ONNX Runtime 1.24. */
#include "tools/onnxruntime/api_tables.h"

#include <onnxruntime_c_api.h>
#include <stddef.h>

_Static_assert(ORT_API_VERSION == EP_API_VERSION, "the sizes below are those of one version");

/* NOLINTBEGIN(bugprone-macro-parentheses): the arguments are types and names. */
#define CHECK_MEMBER(name, offset, ...)                                                                      \
    _Static_assert(offsetof(checked, name) == (offset), "the place of " #name);                              \
    _Static_assert(__builtin_types_compatible_p(__typeof__(((checked *)0)->name), __VA_ARGS__),              \
                   "the type of " #name);
#define CHECK_FUNCTION(slot, result, name, ...)                                                              \
    CHECK_MEMBER(name, slot * sizeof(void *), result(*)(__VA_ARGS__))
#define CHECK_CALLED(type)                                                                                   \
    {                                                                                                        \
        typedef type checked;                                                                                \
        EP_##type(CHECK_FUNCTION)                                                                            \
    }

/* These are laid out as api.h does it, which shows a gap among their slots or after the last. */
#define FIELD(type, name) type name;
#define SLOT(slot, result, name, ...) void *name;
#define SLOTS(first, last) void *unused_##first[last - first + 1];
#define CHECK_FIELD(type, name) CHECK_MEMBER(name, offsetof(ours, name), type)
#define CHECK_SLOT(slot, result, name, ...) CHECK_MEMBER(name, offsetof(ours, name), result (*)(__VA_ARGS__))
#define NOTHING(first, last)
#define CHECK_FILLED(type)                                                                                   \
    {                                                                                                        \
        typedef type checked;                                                                                \
        typedef struct {                                                                                     \
            uint32_t ort_version_supported;                                                                  \
            EP_##type(SLOT, SLOTS)                                                                           \
        } ours;                                                                                              \
        _Static_assert(sizeof(ours) == sizeof(checked), "the size of " #type);                               \
        CHECK_FIELD(uint32_t, ort_version_supported)                                                         \
        EP_##type(CHECK_SLOT, NOTHING)                                                                       \
    }
#define CHECK_RECORD(type)                                                                                   \
    {                                                                                                        \
        typedef type checked;                                                                                \
        typedef struct {                                                                                     \
            EP_##type(FIELD)                                                                                 \
        } ours;                                                                                              \
        _Static_assert(sizeof(ours) == sizeof(checked), "the size of " #type);                               \
        EP_##type(CHECK_FIELD)                                                                               \
    }

#define CHECK_VALUE(name, value) _Static_assert(name == value, "the value of " #name);
#define CHECK_ENUMERATION(type)                                                                              \
    _Static_assert(sizeof(type) == sizeof(int), "the size of " #type);                                       \
    EP_##type(CHECK_VALUE)
/* NOLINTEND(bugprone-macro-parentheses) */

int main(void) {
    EP_RECORDS(CHECK_RECORD)
    EP_CALLED(CHECK_CALLED)
    EP_FILLED(CHECK_FILLED)
    EP_ENUMERATIONS(CHECK_ENUMERATION)
    return 0;
}
