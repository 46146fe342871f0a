/* The provider's own arithmetic rounds to nearest and keeps denormals, whatever mode the caller's thread has.
 */
#ifndef LANEWISE_ONNXRUNTIME_FLOAT_MODE_H
#define LANEWISE_ONNXRUNTIME_FLOAT_MODE_H

#include <fenv.h>
#include <stdbool.h>

typedef struct ep_float_mode {
    bool was_reset;
    fenv_t saved;
} ep_float_mode;

/* It is quicker to try the mode than to read it. */
static inline void ep_reset_float_mode(ep_float_mode *mode) {
    volatile float one = 1, tiny = 0x1p-149F;
    const bool is_default = one + 0x1p-26F == one - 0x1p-26F && tiny + tiny != 0;
    mode->was_reset = !is_default && fegetenv(&mode->saved) == 0 && fesetenv(FE_DFL_ENV) == 0;
}

static inline void ep_restore_float_mode(const ep_float_mode *mode) {
    if (mode->was_reset)
        (void)fesetenv(&mode->saved);
}

#endif
