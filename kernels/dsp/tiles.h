/* The inner loops that layers on int8 and on int16 share. They read weights as TFLite stores them. */
#ifndef LW_KERNELS_DSP_TILES_H
#define LW_KERNELS_DSP_TILES_H

#include "kernels/dsp/lanes.h"

/* Four values of K for two rows (r4 to r7) and two columns, in 60 bytes of code. Loads and widenings stand
 * between the multiplications, where a Cortex-M7 issues them for free. */
#define LW_PAIR_STEP(advance)                                                                                \
    "ldr r8, [r11, r12]\n ldm r10!, {r4-r7}\n"                                                               \
    "sxtb16 r9, r8\n smlad r1, r4, r9, r1\n sxtb16 r8, r8, ror #8\n smlad r3, r6, r9, r3\n"                  \
    "ldr r9, [r11]" advance "\n smlad r1, r5, r8, r1\n smlad r3, r7, r8, r3\n"                               \
    "sxtb16 r8, r9\n smlad r0, r4, r8, r0\n sxtb16 r9, r9, ror #8\n smlad r2, r6, r8, r2\n"                  \
    "smlad r0, r5, r9, r0\n smlad r2, r7, r9, r2\n"

/* Adds the column whose weights are in `own`, and meanwhile loads the next one's into `other`. */
#define LW_ADD_COLUMN(sum, own, other, load_next)                                                            \
    "sxtb16 " other ", " own "\n smlad " sum ", r9, " other ", " sum "\n sxtb16 " own ", " own               \
    ", ror #8\n" load_next "smlad " sum ", r10, " own ", " sum "\n"

/* Four values of K for one row (r9 and r10) and four columns, of which r1 and r8 point at the even ones. No
 * load is used by the instruction after it. */
// clang-format off
#define LW_ROW_STEP(load, split)                                                                             \
    load "ldr r12, [r1, r2]\n" split                                                                         \
    LW_ADD_COLUMN("r5", "r12", "r11", "ldr r11, [r1], #4\n")                                                 \
    LW_ADD_COLUMN("r4", "r11", "r12", "ldr r12, [r8, r2]\n")                                                 \
    LW_ADD_COLUMN("r7", "r12", "r11", "ldr r11, [r8], #4\n")                                                 \
    LW_ADD_COLUMN("r6", "r11", "r12", "")
// clang-format on

/* The body of a function of a job and four offsets. The job has the row, the weights, their stride and one
 * more word, which go to r0 to r3, and then gets the four sums. Its weights are left at the fourth column's
 * end. `step` is an LW_ROW_STEP, and `load_one` puts one value in r9.
 */
// clang-format off
#define LW_FOUR_COLUMNS(k, step, load_one)                                                                   \
    "push {r0, r4-r11, lr}\n"                                                                                \
    "ldm r1, {r4-r7}\n ldm r0, {r0-r3}\n add r8, r1, r2, lsl #1\n"                                           \
    "lsrs lr, " k ", #3\n beq 2f\n"                                                                          \
    "1:\n" step step "subs lr, #1\n bne 1b\n"                                                                \
    "2: tst " k ", #4\n beq 3f\n" step                                                                       \
    "3: ands lr, " k ", #3\n beq 5f\n"                                                                       \
    "4:\n" load_one                                                                                          \
    "ldrsb r12, [r1, r2]\n ldrsb r11, [r1], #1\n mla r5, r9, r12, r5\n mla r4, r9, r11, r4\n"                \
    "ldrsb r12, [r8, r2]\n ldrsb r11, [r8], #1\n mla r7, r9, r12, r7\n mla r6, r9, r11, r6\n"                \
    "subs lr, #1\n bne 4b\n"                                                                                 \
    "5: ldr r0, [sp]\n add r1, r8, r2\n adds r0, #4\n stm r0, {r1-r7}\n"                                     \
    "pop {r0, r4-r11, pc}"
// clang-format on

#endif
