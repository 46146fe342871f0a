/* ONNX Runtime's functions, and its way of failing: an OrtStatus that is not NULL. */
#ifndef LANEWISE_ONNXRUNTIME_ORT_H
#define LANEWISE_ONNXRUNTIME_ORT_H

#include "api.h"

#include <lanewise/lanewise.h>

#define EP_NAME "LanewiseExecutionProvider"

/* Set when the library is registered. */
extern const OrtApi *ort;

#define EP_TRY(call)                                                                                         \
    do {                                                                                                     \
        OrtStatus *failure = (call);                                                                         \
        if (failure)                                                                                         \
            return failure;                                                                                  \
    } while (0)

__attribute__((format(printf, 2, 3), returns_nonnull)) OrtStatus *ep_fail(OrtErrorCode code,
                                                                          const char *format, ...);
__attribute__((returns_nonnull)) OrtStatus *ep_no_memory(void);

/* Whether the session's log takes lines at the level of information, and one such line. */
bool ep_is_logging(const OrtLogger *logger);
__attribute__((format(printf, 2, 3))) void ep_log(const OrtLogger *logger, const char *format, ...);

/* For a call whose failure only means "no". */
bool ep_succeeds(OrtStatus *status);

/* A size or rank that is not known, and an index of nothing. */
enum { NONE = -1 };

/* As many axes as numpy allows. */
enum { EP_MAX_RANK = 64 };

typedef struct ep_shape {
    int rank;
    int64_t sizes[EP_MAX_RANK];
} ep_shape;

/* Quicker than an assignment, which copies all the room. */
static inline void ep_copy_shape(ep_shape *to, const ep_shape *from) {
    enum { USUAL_RANK = 4 };
    to->rank = from->rank;
    for (int i = 0; i < USUAL_RANK; i++)
        to->sizes[i] = from->sizes[i];
    for (int i = USUAL_RANK; i < from->rank; i++)
        to->sizes[i] = from->sizes[i];
}

static inline void ep_move_entry(int64_t *entries, int from, int to) {
    const int64_t moved = entries[from];
    for (const int step = from < to ? 1 : -1; from != to; from += step)
        entries[from] = entries[from + step];
    entries[to] = moved;
}

static inline void ep_insert_entry(int64_t *entries, int count, int at, int64_t entry) {
    entries[count] = entry;
    ep_move_entry(entries, count, at);
}

/* NONE if a size is not known, or the count does not fit. */
static inline int64_t ep_element_count(const ep_shape *shape) {
    int64_t count = shape->rank == NONE ? NONE : 1;
    for (int i = 0; i < shape->rank; i++)
        if (shape->sizes[i] < 0 || __builtin_mul_overflow(count, shape->sizes[i], &count))
            return NONE;
    return count;
}

bool ep_same_shape(const ep_shape *a, const ep_shape *b);

/* The library has no such dtype. Its elements are bytes of 0 or 1, which commands see as LW_UINT8. */
enum { EP_BOOL = 255 };

static inline size_t ep_dtype_bytes(uint32_t dtype) {
    return dtype == EP_BOOL || dtype == LW_UINT8 ? 1
           : dtype == LW_FP32                    ? sizeof(float)
                                                 : lw_dtype_bytes(dtype);
}

/* The dtype is LW_ABSENT for a type that no step takes, and for a rank past EP_MAX_RANK. */
OrtStatus *ep_read_type(const OrtTensorTypeAndShapeInfo *info, uint32_t *dtype, ep_shape *shape);
ONNXTensorElementDataType ep_onnx_type(uint32_t dtype);

#endif
