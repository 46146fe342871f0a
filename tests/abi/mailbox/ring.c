/* Both sides of a mailbox in one process, and the hooks of regions. */
#include "tests/support/expect.h"
#include "tests/support/guard.h"
#include "tests/support/random.h"

#include <string.h>

enum { CAPACITY = 64, SLOTS = 4, HEAD = 512, SLOT = 384 + CAPACITY, BYTES = HEAD + SLOTS * SLOT };
enum { POSTED = 64, REQUEST = HEAD + 320 };

static guard_pool pool;
static uint8_t *shared;
static lw_mailbox host, firmware;
static lw_error error;

static void open_ring(void) {
    shared = guard_alloc(&pool, BYTES, GUARD_END);
    cr_assert(lw_create_mailbox(&firmware, shared, BYTES, CAPACITY, NULL) == LW_OK &&
              lw_attach_mailbox(&host, shared, BYTES, NULL) == LW_OK && host.slots == SLOTS);
}

static void close_ring(void) {
    guard_release(&pool);
}

TestSuite(mailbox, .init = open_ring, .fini = close_ring);

static void poke(size_t offset, uint32_t value) {
    memcpy(shared + offset, &value, sizeof value);
}

/* Answers each request with its first eight bytes. */
static void serve(void) {
    uint64_t buffer[CAPACITY / 8] = {0};
    lw_request request;
    while (lw_take_request(&firmware, buffer, &request))
        lw_answer_request(&firmware, LW_OK, buffer, NULL);
}

static bool echoes(uint64_t value) {
    lw_reply reply;
    uint32_t sequence;
    if (lw_post_request(&host, LW_REQUEST_USER, &value, sizeof value, &sequence, NULL) != LW_OK)
        return false;
    serve();
    return lw_collect_reply(&host, &reply) && reply.status == LW_OK && reply.sequence == sequence &&
           reply.values[0] == value && !lw_collect_reply(&host, &reply);
}

static void expect_refusal(const char *text, uint32_t flags) {
    lw_reply reply;
    serve();
    serve();
    cr_assert(lw_collect_reply(&host, &reply) && reply.flags == flags);
    EXPECT_FAILURE(reply.status, reply.error, LW_INVALID, text);
    cr_expect(echoes(5));
}

Test(mailbox, keeps_order_and_refuses_when_full) {
    lw_reply reply;
    for (uint64_t first = 0; first < (uint64_t)3 * SLOTS; first += SLOTS) {
        for (uint64_t i = first; i < first + SLOTS; i++)
            cr_assert(lw_post_request(&host, 0, &i, sizeof i, NULL, NULL) == LW_OK);
        cr_assert(!lw_collect_reply(&host, &reply));
        serve();
        EXPECT_FAILURE(lw_post_request(&host, 0, NULL, 0, NULL, &error), error, LW_NO_MEMORY, "all 4 slots");
        for (uint64_t i = first; i < first + SLOTS; i++)
            cr_assert(lw_collect_reply(&host, &reply) && reply.sequence == i && reply.values[0] == i);
    }
}

Test(mailbox, takes_a_copy) {
    char buffer[CAPACITY];
    lw_request request;
    lw_post_request(&host, 9, "kept", 5, NULL, NULL);
    cr_assert(lw_take_request(&firmware, buffer, &request));
    memset(shared + HEAD, 0xff, SLOT);
    cr_expect(strcmp(buffer, "kept") == 0 && request.kind == 9 && request.bytes == 5);
}

Test(mailbox, refuses_bad_frames) {
    lw_post_request(&host, 0, NULL, 0, NULL, NULL);
    poke(REQUEST + offsetof(lw_request, bytes), CAPACITY + 1);
    expect_refusal("request.bytes is 65, but a slot holds 64", 0);
    lw_post_request(&host, 0, NULL, 0, NULL, NULL);
    poke(REQUEST + 2 * SLOT + offsetof(lw_request, reserved), 1);
    expect_refusal("request.reserved is not zero", 0);
}

Test(mailbox, refuses_bad_indices) {
    poke(POSTED, 1);
    expect_refusal("request.sequence is", 0);
    poke(POSTED, 0);
    expect_refusal("the ring index is 0", LW_REPLY_RING_FAULT);
    poke(POSTED, 100);
    expect_refusal("the ring index is 100", LW_REPLY_RING_FAULT);
}

/* The firmware refuses a ringful of requests that were never posted, twice, before the host looks. */
Test(mailbox, gives_only_the_replies_that_are_still_there) {
    lw_reply reply;
    for (uint32_t posted = SLOTS; posted <= 2 * SLOTS; posted += SLOTS) {
        poke(POSTED, posted);
        serve();
    }
    for (uint32_t sequence = SLOTS; sequence < 2 * SLOTS; sequence++)
        cr_assert(lw_collect_reply(&host, &reply) && reply.sequence == sequence &&
                  reply.status == LW_INVALID);
    cr_expect(echoes(5));
}

/* Whatever the host's words hold, the firmware stays inside the ring, and the ring works again. */
Test(mailbox, outlives_noise) {
    FOR_EACH_SEED (seed, 2000) {
        rng random = {seed};
        lw_reply reply;
        uint32_t posted;
        memcpy(&posted, shared + POSTED, sizeof posted);
        rng_fill(&random, shared + HEAD, BYTES - HEAD);
        poke(POSTED, posted + (uint32_t)rng_between(&random, -3, 9));
        serve();
        while (lw_collect_reply(&host, &reply))
            if (reply.status == LW_OK)
                cr_assert_fail("seed %llu: noise ran", (unsigned long long)seed);
        if (!echoes(seed))
            cr_assert_fail("seed %llu: the ring is stuck", (unsigned long long)seed);
    }
}

Test(mailbox, checks_its_memory) {
    lw_mailbox other;
    EXPECT_FAILURE(lw_post_request(&host, 0, shared, 65, NULL, &error), error, LW_INVALID, "bytes is 65");
    EXPECT_FAILURE(lw_create_mailbox(&other, shared + 1, 999, 8, &error), error, LW_INVALID, "not aligned");
    EXPECT_FAILURE(lw_create_mailbox(&other, shared, 900, 8, &error), error, LW_NO_MEMORY, "takes 960");
    EXPECT_FAILURE(lw_attach_mailbox(&other, shared, BYTES - 1, &error), error, LW_INVALID, "claims 4 slots");
    EXPECT_FAILURE(lw_post_request(&host, 0, NULL, 1, NULL, &error), error, LW_INVALID, "data is NULL");
    EXPECT_FAILURE(lw_attach_mailbox(&other, NULL, BYTES, &error), error, LW_INVALID, "shared is NULL");
    EXPECT_FAILURE(lw_create_mailbox(NULL, shared, BYTES, 8, &error), error, LW_INVALID, "mailbox is NULL");
    EXPECT_FAILURE(lw_create_mailbox(&other, shared, BYTES, (1 << 20) + 1, &error), error, LW_INVALID,
                   "capacity is 1048577");
    poke(4, 2);
    EXPECT_FAILURE(lw_attach_mailbox(&other, shared, BYTES, &error), error, LW_UNSUPPORTED, "version 2");
    poke(0, 0);
    EXPECT_FAILURE(lw_attach_mailbox(&other, shared, BYTES, &error), error, LW_INVALID, "no firmware");
}

/* A device's memory behind a cache that only the hooks fill and write back. */
static struct {
    uint8_t memory[8], cache[8];
    uint64_t dirty_from, dirty_bytes;
    unsigned releases;
    bool broken;
} device = {.memory = {1, 2, 3, 4}};

enum { BUS = 0x100 };

static void *acquire(void *user, uint64_t address, uint64_t bytes, int writing) {
    if (user != &device || device.broken)
        return NULL;
    if (writing)
        device.dirty_from = address - BUS, device.dirty_bytes = bytes;
    return memcpy(device.cache + (address - BUS), device.memory + (address - BUS), bytes);
}

static void release(void *user) {
    memcpy(device.memory + device.dirty_from, device.cache + device.dirty_from, device.dirty_bytes);
    device.dirty_bytes = 0;
    device.releases += user == &device;
}

Test(regions, call_their_hooks) {
    lw_region region = {BUS, 8, NULL, 1, .acquire = acquire, .release = release, .user = &device};
    const lw_context context = {sizeof context, .regions = &region, .region_count = 1};
    const lw_tensor tensor = lw_vector(LW_UINT8, NULL, 4);
    lw_convert_command command = lw_make_convert(&tensor, &tensor);
    command.input.storage.addr = BUS;
    command.output.storage.addr = BUS + 4;
    ASSERT_RUNS(&context, command);
    cr_expect(memcmp(device.memory, "\1\2\3\4\1\2\3\4", 8) == 0 && device.releases == 1);

    device.broken = true;
    EXPECT_FAILURE(lw_execute(&context, &command, sizeof command, &error), error, LW_NO_MEMORY,
                   "input.storage.addr is 0x100, and its region could not acquire 4 bytes");
    cr_expect(device.releases == 2);
    region.reserved1[3] = 1;
    EXPECT_FAILURE(lw_execute(&context, &command, sizeof command, &error), error, LW_UNSUPPORTED,
                   "a region whose reserved fields are not zero");
}
