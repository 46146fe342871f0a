#include "tests/tools/firmware/device.h"

#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

static struct {
    char machine[32];
    unsigned megahertz;
} board_facts = {"mps3-an547", 32};

static __attribute__((constructor)) void read_board(void) {
    const char *line = getenv("LANEWISE_TEST_BOARD");
    if (line && sscanf(line, "%*s %31s", board_facts.machine) == 1)
        board_facts.megahertz = (unsigned)strtoul(strrchr(line, ' '), NULL, 10);
}

uint32_t device_window_bytes(void) {
    return board_facts.machine[3] == '2' ? 512 << 10 : 16 << 20;
}

uint32_t device_megahertz(void) {
    return board_facts.megahertz;
}

#define DDR_BYTES (board_facts.machine[3] == '2' ? (size_t)16 << 20 : (size_t)2 << 30)

static double now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec + 1e-9 * (double)time.tv_nsec;
}

static _Noreturn void become_qemu(const char *image, int ddr) {
    char backend[128], machine[64];
    snprintf(machine, sizeof machine, "%s,memory-backend=ddr", board_facts.machine);
    snprintf(backend, sizeof backend,
             "memory-backend-file,id=ddr,size=%zu,share=on,mem-path=/proc/self/fd/%d", DDR_BYTES, ddr);
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    execlp("qemu-system-arm", "qemu-system-arm", "-machine", machine, "-object", backend, "-display", "none",
           "-serial", "none", "-monitor", "none", "-nic", "none", "-icount", "shift=0", "-semihosting-config",
           "enable=on,target=native", "-kernel", image, (char *)NULL);
    perror("qemu-system-arm");
    _exit(1);
}

/* Sleeps briefly. Gives NULL, or why waiting any longer is pointless. */
static const char *wait_a_little(device *board, double start) {
    if (board->emulator && waitpid(board->emulator, NULL, WNOHANG) != 0)
        board->emulator = 0;
    if (!board->emulator)
        return "the firmware is dead: QEMU has ended";
    if (now() - start > board->timeout)
        return "the firmware is dead: it did not answer in time";
    usleep(100);
    return NULL;
}

const char *device_start(device *board) {
    const char *image = getenv("LANEWISE_TEST_FIRMWARE");
    if (!image)
        return "LANEWISE_TEST_FIRMWARE does not name a firmware.elf";
    const int ddr = memfd_create("ddr", 0);
    if (ddr < 0 || ftruncate(ddr, (off_t)DDR_BYTES) != 0)
        return "could not make the shared memory";
    *board =
        (device){.ddr = mmap(NULL, DDR_BYTES, PROT_READ | PROT_WRITE, MAP_SHARED, ddr, 0), .timeout = 60};
    if (board->ddr == MAP_FAILED)
        return "could not map the shared memory";
    board->emulator = fork();
    if (board->emulator < 0)
        return "could not start a process";
    if (board->emulator == 0)
        become_qemu(image, ddr);
    close(ddr);
    const double start = now();
    const char *problem = NULL;
    while (!problem && lw_attach_mailbox(&board->mailbox, board->ddr, MAILBOX_BYTES, NULL) != LW_OK)
        problem = wait_a_little(board, start);
    return problem;
}

void device_stop(device *board) {
    if (board->emulator > 0 && kill(board->emulator, SIGKILL) == 0)
        waitpid(board->emulator, NULL, 0);
    board->emulator = 0;
    munmap(board->ddr, DDR_BYTES);
}

uint8_t *device_memory(const device *board, uint32_t address) {
    return board->ddr + (address - DDR_ADDRESS);
}

lw_reply device_await(device *board) {
    const double start = now();
    lw_reply reply = {.status = DEVICE_DEAD};
    while (!lw_collect_reply(&board->mailbox, &reply)) {
        const char *problem = wait_a_little(board, start);
        if (problem) {
            snprintf(reply.error.message, sizeof reply.error.message, "%s", problem);
            break;
        }
    }
    return reply;
}

lw_reply device_call(device *board, uint32_t kind, const void *data, size_t bytes) {
    lw_reply reply = {0};
    reply.status = lw_post_request(&board->mailbox, kind, data, bytes, NULL, &reply.error);
    return reply.status == LW_OK ? device_await(board) : reply;
}

lw_reply device_call_with(device *board, const firmware_settings *settings, uint32_t kind, const void *data,
                          size_t bytes) {
    const size_t length =
        offsetof(firmware_settings, aliases) + settings->alias_count * sizeof(firmware_alias);
    lw_reply reply = {0};
    reply.status = lw_post_request(&board->mailbox, REQUEST_CONFIGURE, settings, length, NULL, &reply.error);
    if (reply.status != LW_OK)
        return reply;
    reply = device_call(board, kind, data, bytes); /* Replies come in order, so this is the settings'. */
    return reply.status == LW_OK ? device_await(board) : reply;
}
