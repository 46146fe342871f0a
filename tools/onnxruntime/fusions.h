/* Rewritings of a group's steps that join a layer with what is beside it. */
#ifndef LANEWISE_ONNXRUNTIME_FUSIONS_H
#define LANEWISE_ONNXRUNTIME_FUSIONS_H

#include "group.h"

/* A function that alone reads the floats of a layer becomes the end of that layer's epilogue. */
OrtStatus *ep_fuse_functions(ep_group *group);

/* Gives every dynamic quantization a pair for each row, or fails and names one that cannot have them. */
OrtStatus *ep_quantize_by_row(ep_group *group);

#endif
