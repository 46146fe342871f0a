/* ONNX Runtime's C API under its own names, declared from api_tables.h, so that building needs no headers of
 * its.
 */
#ifndef LANEWISE_ONNXRUNTIME_API_H
#define LANEWISE_ONNXRUNTIME_API_H

#include "api_tables.h"

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* NOLINTBEGIN(bugprone-macro-parentheses): the arguments are types and names. */
#define EP_ENUMERATOR(name, value) name = value,
#define EP_ENUMERATION(type) typedef enum type { EP_##type(EP_ENUMERATOR) } type;
#define EP_STRUCT_NAME(type) typedef struct type type;
#define EP_UNION_NAME(type) typedef union type type;
#define EP_FIELD(type, name) type name;
#define EP_FUNCTION(slot, result, name, ...) result (*name)(__VA_ARGS__);
#define EP_UNUSED(first, last) void *unused_##first[last - first + 1];

/* Each member of the union puts one function in its slot. */
#define EP_PLACED_FUNCTION(slot, result, name, ...)                                                          \
    struct {                                                                                                 \
        void *before_##name[slot];                                                                           \
        result (*name)(__VA_ARGS__);                                                                         \
    };
#define EP_CALLED_TYPE(type)                                                                                 \
    union type {                                                                                             \
        EP_##type(EP_PLACED_FUNCTION)                                                                        \
    };
#define EP_FILLED_TYPE(type)                                                                                 \
    struct type {                                                                                            \
        uint32_t ort_version_supported;                                                                      \
        EP_##type(EP_FUNCTION, EP_UNUSED)                                                                    \
    };
#define EP_RECORD_TYPE(type)                                                                                 \
    struct type {                                                                                            \
        EP_##type(EP_FIELD)                                                                                  \
    };
/* NOLINTEND(bugprone-macro-parentheses) */

EP_ENUMERATIONS(EP_ENUMERATION)
EP_OPAQUE(EP_STRUCT_NAME)
EP_FILLED(EP_STRUCT_NAME)
EP_RECORDS(EP_STRUCT_NAME)
EP_CALLED(EP_UNION_NAME)
EP_CALLED(EP_CALLED_TYPE)
EP_FILLED(EP_FILLED_TYPE)
EP_RECORDS(EP_RECORD_TYPE)

#endif
