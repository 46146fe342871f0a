/* Preloaded, this hides the instruction sets above LANEWISE_ISA from a whole process, and so from peers that
 * have no ceiling of their own. Linux makes CPUID fault, and the handler answers in its place. */
#include <asm/prctl.h>
#include <cpuid.h>
#include <signal.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <ucontext.h>
#include <unistd.h>

enum { EAX, EBX, ECX, EDX };

/* The bits of leaf 7 for AVX-512, AVX10 and AMX, by subleaf; and for the VEX forms of VNNI. */
static uint32_t hidden[2][4] = {{0, 0xdc230000, 0x00005842, 0x03c0010c}, {0x00200020, 0, 0, 0x00080100}};
enum { VNNI_IN_EAX = 1 << 4, VNNI_IN_EDX = 1 << 4 | 1 << 10 };

static bool let_cpuid_run(bool allowed) {
    return syscall(SYS_arch_prctl, ARCH_SET_CPUID, (long)allowed) == 0;
}

static void answer(int signal_number, siginfo_t *info, void *context) {
    greg_t *registers = ((ucontext_t *)context)->uc_mcontext.gregs;
    // NOLINTNEXTLINE(performance-no-int-to-ptr)
    if (info->si_code != SI_KERNEL || memcmp((const void *)registers[REG_RIP], "\x0f\xa2", 2) != 0) {
        signal(signal_number, SIG_DFL);
        return;
    }
    const uint32_t leaf = (uint32_t)registers[REG_RAX], subleaf = (uint32_t)registers[REG_RCX];
    static const int names[] = {REG_RAX, REG_RBX, REG_RCX, REG_RDX};
    uint32_t words[4];
    let_cpuid_run(true);
    __cpuid_count(leaf, subleaf, words[EAX], words[EBX], words[ECX], words[EDX]);
    let_cpuid_run(false);
    for (int i = 0; i < 4; i++)
        registers[names[i]] = leaf == 7 && subleaf < 2 ? words[i] & ~hidden[subleaf][i] : words[i];
    registers[REG_RIP] += 2;
}

__attribute__((constructor)) static void hide(void) {
    const char *tier = getenv("LANEWISE_ISA");
    if (!tier || (strcmp(tier, "avx2") != 0 && strcmp(tier, "avxvnni") != 0))
        return;
    if (strcmp(tier, "avx2") == 0) {
        hidden[1][EAX] |= VNNI_IN_EAX;
        hidden[1][EDX] |= VNNI_IN_EDX;
    }
    sigaction(SIGSEGV, &(struct sigaction){.sa_sigaction = answer, .sa_flags = SA_SIGINFO}, NULL);
    if (!let_cpuid_run(false))
        fputs("This CPU cannot hide instruction sets, so ONNX Runtime and XNNPACK run without a ceiling.\n",
              stderr);
}
