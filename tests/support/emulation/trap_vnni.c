#include "tests/support/emulation/trap_vnni.h"

#include "dispatch/cpu/cpu.h"
#include "tests/support/crash.h"

#include <cpuid.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <ucontext.h>

/* The opcodes are 0x50 (vpdpbusd), 0x51 (vpdpbusds), 0x52 (vpdpwssd) and 0x53 (vpdpwssds). */
enum { FIRST_OPCODE = 0x50, SATURATES = 1, ON_WORDS = 2 };

/* The XSAVE area of a signal's frame. A part whose bit is clear in the word at IN_USE_OFFSET is all zeros,
 * whatever its bytes are. */
enum { XMM_OFFSET = 160, IN_USE_OFFSET = 512, XMM_PART = 1, YMM_PART = 2, PART_BYTES = 16 * 16 };

typedef union vector {
    uint8_t bytes[32];
    int16_t words[16];
    int32_t sums[8];
} vector;

static bool trapping;
static unsigned ymm_offset;
static struct sigaction previous;
static _Thread_local volatile unsigned long trapped;

unsigned long trapped_vnni_count(void) {
    return trapped;
}

static uint8_t *saved_part(const mcontext_t *machine, unsigned part) {
    uint8_t *area = (uint8_t *)machine->fpregs, *bytes = area + (part == XMM_PART ? XMM_OFFSET : ymm_offset);
    if (!(area[IN_USE_OFFSET] >> part & 1))
        memset(bytes, 0, PART_BYTES);
    area[IN_USE_OFFSET] |= (uint8_t)(1U << part);
    return bytes;
}

static vector read_vector(const mcontext_t *machine, size_t number) {
    vector value;
    memcpy(value.bytes, saved_part(machine, XMM_PART) + 16 * number, 16);
    memcpy(value.bytes + 16, saved_part(machine, YMM_PART) + 16 * number, 16);
    return value;
}

static void write_vector(const mcontext_t *machine, size_t number, const vector *value) {
    memcpy(saved_part(machine, XMM_PART) + 16 * number, value->bytes, 16);
    memcpy(saved_part(machine, YMM_PART) + 16 * number, value->bytes + 16, 16);
}

static uintptr_t read_register(const mcontext_t *machine, unsigned number) {
    static const int places[] = {REG_RAX, REG_RCX, REG_RDX, REG_RBX, REG_RSP, REG_RBP, REG_RSI, REG_RDI,
                                 REG_R8,  REG_R9,  REG_R10, REG_R11, REG_R12, REG_R13, REG_R14, REG_R15};
    return (uintptr_t)machine->gregs[places[number]];
}

static uintptr_t take_displacement(const uint8_t **next, size_t bytes) {
    int32_t value = 0;
    memcpy(&value, *next, bytes);
    *next += bytes;
    return (uintptr_t)(intptr_t)(bytes == 1 ? (int8_t)value : value);
}

/* The address of a memory operand. `next` starts after the ModRM byte, and ends after the instruction.
 * `high_index` and `high_base` are 0 or 8, from the prefix. */
static uintptr_t take_address(const mcontext_t *machine, unsigned modrm, unsigned high_index,
                              unsigned high_base, const uint8_t **next) {
    enum { HAS_SIB = 4, NO_INDEX = 4, NO_BASE = 5 };
    const unsigned mod = modrm >> 6;
    const bool has_sib = (modrm & 7) == HAS_SIB;
    const unsigned sib = has_sib ? *(*next)++ : 0, base = (has_sib ? sib : modrm) & 7;
    const unsigned index = has_sib ? high_index | (sib >> 3 & 7) : NO_INDEX;
    const uintptr_t scaled = index == NO_INDEX ? 0 : read_register(machine, index) << (sib >> 6);
    if (mod == 0 && base == NO_BASE) {
        const uintptr_t displacement = take_displacement(next, 4);
        return displacement + (has_sib ? scaled : (uintptr_t)*next);
    }
    return read_register(machine, high_base | base) + scaled + take_displacement(next, mod == 2 ? 4 : mod);
}

static int32_t multiply_lane(unsigned opcode, int64_t sum, const vector *a, const vector *b, size_t lane) {
    if (opcode & ON_WORDS)
        for (size_t i = 2 * lane; i < 2 * lane + 2; i++)
            sum += (int64_t)a->words[i] * b->words[i];
    else
        for (size_t i = 4 * lane; i < 4 * lane + 4; i++)
            sum += (int64_t)a->bytes[i] * (int8_t)b->bytes[i];
    if (opcode & SATURATES)
        sum = sum < INT32_MIN ? INT32_MIN : sum > INT32_MAX ? INT32_MAX : sum;
    return (int32_t)(uint32_t)sum;
}

/* The encoding is c4, then RXB 00010, then 0 vvvv L 01, the opcode and ModRM. R, X, B and vvvv are inverted.
 */
static bool carry_out(mcontext_t *machine) {
    const uint8_t *code = (const uint8_t *)machine->gregs[REG_RIP]; // NOLINT(performance-no-int-to-ptr)
    /* An assembler may pad an instruction with segment prefixes, which mean nothing. */
    while (*code == 0x2e || *code == 0x3e)
        code++;
    if (code[0] != 0xc4 || (code[1] & 0x1f) != 2 || (code[2] & 0x83) != 1 || (code[3] & ~3) != FIRST_OPCODE)
        return false;
    const unsigned extensions = ~code[1] & 0xe0U, modrm = code[4], high_base = extensions >> 2 & 8;
    const size_t target = (extensions >> 4 & 8) | (modrm >> 3 & 7), bytes = code[2] & 4 ? 32 : 16;
    const uint8_t *next = code + 5;
    const vector sums = read_vector(machine, target), a = read_vector(machine, (~code[2] & 0x78U) >> 3);
    vector b, result = {{0}};
    if (modrm >> 6 == 3)
        b = read_vector(machine, high_base | (modrm & 7));
    else // NOLINTNEXTLINE(performance-no-int-to-ptr)
        memcpy(&b, (const void *)take_address(machine, modrm, extensions >> 3 & 8, high_base, &next), bytes);
    for (size_t lane = 0; lane < bytes / 4; lane++)
        result.sums[lane] = multiply_lane(code[3], sums.sums[lane], &a, &b, lane);
    write_vector(machine, target, &result);
    machine->gregs[REG_RIP] = (greg_t)next;
    return true;
}

/* Any other instruction faults again on return, and goes to the handler before this one. QEMU does not align
 * a handler's stack. */
static __attribute__((force_align_arg_pointer)) void on_illegal_instruction(int number, siginfo_t *info,
                                                                            void *context) {
    (void)info;
    if (carry_out(&((ucontext_t *)context)->uc_mcontext))
        trapped++;
    else
        sigaction(number, &previous, NULL);
}

static __attribute__((constructor)) void start_trapping(void) {
    enum { XSAVE_LEAF = 13 };
    unsigned unused;
    trapping = getenv("LANEWISE_TEST_TRAP_VNNI") &&
               __get_cpuid_count(XSAVE_LEAF, YMM_PART, &unused, &ymm_offset, &unused, &unused);
    if (!trapping)
        return;
    print_on_crash(NULL); /* It installs its handlers now, and so will not replace this one. */
    const struct sigaction action = {.sa_sigaction = on_illegal_instruction, .sa_flags = SA_SIGINFO};
    sigaction(SIGILL, &action, &previous);
}

// NOLINTBEGIN(bugprone-reserved-identifier): the linker's --wrap gives these names
lw_tiers __real_lw_detect_tiers(char *features, size_t capacity);

lw_tiers __wrap_lw_detect_tiers(char *features, size_t capacity) {
    const lw_tiers tiers = __real_lw_detect_tiers(features, capacity);
    return trapping && lw_has_tier(tiers, LW_TIER_AVX2) ? tiers | 1U << LW_TIER_AVXVNNI : tiers;
}
// NOLINTEND(bugprone-reserved-identifier)
