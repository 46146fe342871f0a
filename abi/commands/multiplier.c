#include <lanewise/describe.h>

#include "abi/base/report.h"

#include <string.h>

lw_status lw_multiplier(double real, int32_t row[2], lw_error *error) {
    const lw_report report = {error, "multiplier"};
    if (!row)
        return LW_REFUSE(&report, "row is NULL");
    if (!(real >= 0))
        return LW_REFUSE(&report, "real is %g, but must be 0 or more", real);
    /* real = g * 2^exponent, with g = significand / 2^53. Integers keep the rounding mode out of it. */
    uint64_t bits;
    memcpy(&bits, &real, sizeof bits);
    const uint64_t significand = (bits & ((1ULL << 52) - 1)) | 1ULL << 52;
    int exponent = (int)(bits >> 52 & 0x7ff) - 1022;
    uint64_t multiplier = (significand + (1U << 21)) >> 22;
    if (multiplier >> 31) {
        multiplier /= 2;
        exponent++;
    }
    if (exponent > 30)
        return LW_REFUSE(&report, "real is %g, but must be below 2^30", real);
    row[0] = exponent < -31 ? 0 : (int32_t)multiplier;
    row[1] = exponent < -31 ? 0 : exponent;
    return LW_OK;
}
