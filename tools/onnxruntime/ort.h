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

/* A line in the session's log, at the level of information. */
__attribute__((format(printf, 2, 3))) void ep_log(const OrtLogger *logger, const char *format, ...);

/* For a call whose failure only means "no". */
bool ep_succeeds(OrtStatus *status);

/* A size or rank that is not known, and an index of nothing. */
enum { NONE = -1 };

typedef struct ep_shape {
    int rank;
    int64_t sizes[LW_MAX_RANK];
} ep_shape;

/* NONE if a size is not known, or the count does not fit. */
int64_t ep_element_count(const ep_shape *shape);
bool ep_same_shape(const ep_shape *a, const ep_shape *b);

/* The dtype is LW_ABSENT for a type that no step takes, and for a rank past LW_MAX_RANK. */
OrtStatus *ep_read_type(const OrtTensorTypeAndShapeInfo *info, uint32_t *dtype, ep_shape *shape);

#endif
