/* Lanewise: SIMD kernels behind one tensor-descriptor ABI, with the same bits on every CPU. */
#ifndef LANEWISE_LANEWISE_H
#define LANEWISE_LANEWISE_H

#include "base.h"
#include "command.h"
#include "describe.h"
#include "execute.h"
#include "facts.h"
#include "interop.h"
#include "layers.h"
#include "layouts.h"
#include "operations.h"
#include "packed.h"
#include "preproc.h"
#include "sparse.h"
#include "tensor.h"
#include "views.h"

#endif
