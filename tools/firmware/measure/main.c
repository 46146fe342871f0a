/* Runs an exported model under QEMU on the inputs of reference.c, and prints a line for each figure. The
 * first run is counted whole, and the second by layer. */
#include "../startup.h"

#include <stdbool.h>
#include <string.h>

/* What model.h declares, which exists only once a model is exported. */
void model_reset(void);
int model_run(void);
int model_run_layer(unsigned index);
extern int8_t model_arena[];
extern const uint32_t model_layers, model_arena_bytes, tick_megahertz;

/* QEMU runs with -icount shift=7, so that an instruction is longer than a tick. */
enum { NANOSECONDS = 128 };

static int32_t reference;

static bool read_reference(void *data, uint32_t bytes) {
    enum { READ = 6 };
    return semihost(READ, (uintptr_t[]){(uintptr_t)reference, (uintptr_t)data, bytes}) == 0;
}

static bool read_inputs(void) {
    uint32_t place[2];
    while (read_reference(place, sizeof place))
        if (!place[1] || !read_reference(model_arena + place[0], place[1]))
            return !place[1];
    return false;
}

static bool equals_reference(void) {
    static int8_t wanted[4096];
    bool equal = true;
    for (uint32_t at = 0, bytes; at < model_arena_bytes; at += bytes) {
        bytes = model_arena_bytes - at < sizeof wanted ? model_arena_bytes - at : sizeof wanted;
        equal &= read_reference(wanted, bytes) && memcmp(wanted, model_arena + at, bytes) == 0;
    }
    return equal;
}

static void report(const char *name, uint64_t value) {
    char text[24] = {[22] = '\n'}, *digit = text + 22;
    do
        *--digit = (char)('0' + value % 10);
    while (value /= 10);
    *--digit = ' ';
    print(name);
    print(digit);
}

static uint32_t stack_bytes;

/* The ticks around a call. Under QEMU each period's interrupt adds five instructions, in four million or
 * more. */
static __attribute__((noinline)) uint64_t count_instructions(int (*function)(unsigned), unsigned argument) {
    const uintptr_t top = paint_stack();
    tick_periods = 0;
    start_ticks(MOST_TICKS, TICK_INTERRUPT);
    const int status = function(argument);
    SYST_CSR = TICK_FROM_CORE;
    const uint64_t ticks = ((uint64_t)tick_periods << 24) + (-SYST_CVR & MOST_TICKS);
    if (status != 0)
        halt("the model failed on the device; a larger --scratch for lanewise export may help");
    stack_bytes = (uint32_t)(top - deepest_stack());
    return (ticks * 1000 / tick_megahertz + NANOSECONDS / 2) / NANOSECONDS;
}

static int run_whole(unsigned unused) {
    (void)unused;
    return model_run();
}

static int run_nothing(unsigned unused) {
    (void)unused;
    return 0;
}

int main(void) {
    enum { OPEN = 1, READ_BINARY = 1 };
    static const char name[] = "reference.bin";
    reference = semihost(OPEN, (uintptr_t[]){(uintptr_t)name, READ_BINARY, sizeof name - 1});
    const uint64_t overhead = count_instructions(run_nothing, 0);
    bool equal = true;
    unsigned run = 0;
    for (model_reset(); read_inputs(); run++) {
        if (run == 0) {
            report("instructions", count_instructions(run_whole, 0) - overhead);
        } else if (run == 1) {
            for (unsigned layer = 0; layer < model_layers; layer++)
                report("layer", count_instructions(model_run_layer, layer) - overhead);
        } else { /* With no interrupt, whose frame would count as the model's. */
            __asm__ volatile("cpsid i" : : : "memory");
            count_instructions(run_whole, 0);
            report("stack_bytes", stack_bytes);
        }
        equal &= equals_reference();
    }
    report("equals_host", equal && run == 3);
    return 0;
}
