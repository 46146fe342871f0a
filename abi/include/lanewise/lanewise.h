/* Lanewise: SIMD kernels behind one tensor-descriptor ABI, with the same bits on every CPU.
 * Include this header alone: declarations may move between the ones that it lists. */
#ifndef LANEWISE_LANEWISE_H
#define LANEWISE_LANEWISE_H

#include "assertions.h"
#include "attention.h"
#include "base.h"
#include "blocks.h"
#include "builder.h"
#include "command.h"
#include "describe.h"
#include "execute.h"
#include "facts.h"
#include "interop.h"
#include "layers.h"
#include "layouts.h"
#include "mailbox.h"
#include "moves.h"
#include "operations.h"
#include "packed.h"
#include "plan.h"
#include "prepared.h"
#include "preproc.h"
#include "program.h"
#include "recurrent.h"
#include "schedule.h"
#include "sparse.h"
#include "table.h"
#include "tensor.h"
#include "transformer.h"
#include "views.h"

#endif
