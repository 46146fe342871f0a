/* The compiler works these tables out from their formulas. Each entry is moved by half of the error that
 * interpolation would make in the middle of the step after it, as TFLite's are. */
#include "kernels/integers.h"

// NOLINTBEGIN(bugprone-macro-parentheses,bugprone-incorrect-roundings): arguments are literals; values are
// positive
#define SIXTEEN(ENTRY, high)                                                                                 \
    ENTRY(high##0), ENTRY(high##1), ENTRY(high##2), ENTRY(high##3), ENTRY(high##4), ENTRY(high##5),          \
        ENTRY(high##6), ENTRY(high##7), ENTRY(high##8), ENTRY(high##9), ENTRY(high##a), ENTRY(high##b),      \
        ENTRY(high##c), ENTRY(high##d), ENTRY(high##e), ENTRY(high##f)
#define EACH_BYTE(ENTRY, high)                                                                               \
    SIXTEEN(ENTRY, high##0), SIXTEEN(ENTRY, high##1), SIXTEEN(ENTRY, high##2), SIXTEEN(ENTRY, high##3),      \
        SIXTEEN(ENTRY, high##4), SIXTEEN(ENTRY, high##5), SIXTEEN(ENTRY, high##6), SIXTEEN(ENTRY, high##7),  \
        SIXTEEN(ENTRY, high##8), SIXTEEN(ENTRY, high##9), SIXTEEN(ENTRY, high##a), SIXTEEN(ENTRY, high##b),  \
        SIXTEEN(ENTRY, high##c), SIXTEEN(ENTRY, high##d), SIXTEEN(ENTRY, high##e), SIXTEEN(ENTRY, high##f)

/* A power is the product of one factor for each bit of its exponent, an integer constant. */
#define IF_SET(i, bit, factor) (i & bit ? factor : 1)

/* exp(-(i + halves / 2) / 24) */
#define FALL(i, halves)                                                                                      \
    (IF_SET(halves, 1, 0.9793821813312401) * IF_SET(halves, 2, 0.9591894571091382) *                         \
     IF_SET(i, 1, 0.9591894571091382) * IF_SET(i, 2, 0.9200444146293233) *                                   \
     IF_SET(i, 4, 0.8464817248906141) * IF_SET(i, 8, 0.7165313105737893) *                                   \
     IF_SET(i, 16, 0.513417119032592) * IF_SET(i, 32, 0.26359713811572677) *                                 \
     IF_SET(i, 64, 0.06948345122280154) * IF_SET(i, 128, 0.004827949993831441))
#define SIGMOID(i, halves) (65536 / (1 + FALL(i, halves)))
#define SIGMOID_ENTRY(i)                                                                                     \
    (i == 255 ? 65535 : (uint16_t)((3 * SIGMOID(i, 0) + 2 * SIGMOID(i, 1) - SIGMOID(i, 2)) / 4 + 0.5))

const uint16_t lw_sigmoid_table[257] = {EACH_BYTE(SIGMOID_ENTRY, 0x0), 65535};

/* The other two are made in floats, with a rounding at each step. HALF_AWAY halves a small integer, with ties
 * away from zero. */
#define WHOLE(value) (int)((double)(value) + 0.5)
#define SCALED(F, i, halves) ((float)F(i, halves) * 32768)
#define MIDDLE(F, i) WHOLE((float)(SCALED(F, i, 2) + (float)WHOLE(SCALED(F, i, 0))) / 2)
#define HALF_AWAY(error) (WHOLE((error) * 0.51 + 8) - 8)
#define ADJUSTED(F, i) (WHOLE(SCALED(F, i, 0)) - HALF_AWAY(MIDDLE(F, i) - WHOLE(SCALED(F, i, 1))))

/* exp(10 * ((i + halves / 2) / 512 - 1)), from its value at i = 0. */
#define RISE(i, halves)                                                                                      \
    (4.5399929762484854e-05 / IF_SET(halves, 1, 0.9902819038736084) /                                        \
     IF_SET(halves, 2, 0.9806582491395386) / IF_SET(i, 1, 0.9806582491395386) /                              \
     IF_SET(i, 2, 0.9616906016054253) / IF_SET(i, 4, 0.9248488132162048) /                                   \
     IF_SET(i, 8, 0.8553453273074225) / IF_SET(i, 16, 0.7316156289466418) /                                  \
     IF_SET(i, 32, 0.5352614285189903) / IF_SET(i, 64, 0.2865047968601901) /                                 \
     IF_SET(i, 128, 0.0820849986238988) / IF_SET(i, 256, 0.006737946999085467))
#define EXP_ENTRY(i) ADJUSTED(RISE, i)

const uint16_t lw_exp_table[514] = {EACH_BYTE(EXP_ENTRY, 0x0), EACH_BYTE(EXP_ENTRY, 0x1), 32767, 32767};

#define RECIPROCAL(i, halves) (1024.0 / (1024 + 2 * i + halves))
#define RECIPROCAL_ENTRY(i) (i == 0 ? 32767 : ADJUSTED(RECIPROCAL, i))

const uint16_t lw_reciprocal_table[514] = {EACH_BYTE(RECIPROCAL_ENTRY, 0x0), EACH_BYTE(RECIPROCAL_ENTRY, 0x1),
                                           16384, 16384};
// NOLINTEND(bugprone-macro-parentheses,bugprone-incorrect-roundings)
