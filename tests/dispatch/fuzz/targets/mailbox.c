/* The mailbox: both sides take turns as the input says, while it may also scribble over the shared memory.
 * Until it does, every request arrives once, in order and whole, and so does its reply. */
#include "tests/dispatch/fuzz/fuzz.h"

typedef struct link {
    lw_mailbox firmware, host;
    uint8_t *shared, *buffer;
    size_t bytes;
    uint32_t posted, taken, collected;
    bool damaged;
} link;

static void post(link *ring, source *input) {
    const size_t bytes = take_below(input, 300);
    uint32_t sequence = 0;
    const void *data = fresh(bytes, (uint8_t)ring->posted);
    if (SUCCEEDS(lw_post_request(&ring->host, ring->posted, data, bytes, &sequence, &error), ring->shared,
                 ring->bytes))
        REQUIRE(ring->damaged || sequence == ring->posted++);
    else
        REQUIRE(ring->damaged || bytes > ring->host.capacity ||
                ring->posted - ring->collected == ring->host.slots);
}

static void serve(link *ring) {
    lw_request request;
    if (!lw_take_request(&ring->firmware, ring->buffer, &request)) {
        REQUIRE(ring->damaged || ring->taken == ring->posted);
        return;
    }
    REQUIRE(request.bytes <= ring->firmware.capacity);
    REQUIRE(ring->damaged || (request.sequence == ring->taken && request.kind == ring->taken));
    for (uint32_t i = 0; !ring->damaged && i < request.bytes; i++)
        REQUIRE(ring->buffer[i] == (uint8_t)ring->taken);
    const uint64_t values[4] = {[3] = ring->taken++};
    lw_answer_request(&ring->firmware, (lw_status)(request.kind % 2), values, fresh(sizeof error, 'x'));
}

static void collect(link *ring) {
    lw_reply reply;
    if (!lw_collect_reply(&ring->host, &reply)) {
        REQUIRE(ring->damaged || ring->collected == ring->taken);
        return;
    }
    REQUIRE(memchr(reply.error.message, 0, sizeof reply.error.message));
    REQUIRE(ring->damaged || (reply.sequence == ring->collected && reply.values[3] == ring->collected &&
                              reply.status == (lw_status)(ring->collected % 2) && !reply.flags));
    ring->collected++;
}

static bool attach(link *ring) {
    return SUCCEEDS(lw_attach_mailbox(&ring->host, ring->shared, ring->bytes, &error), &ring->host,
                    sizeof ring->host);
}

static void take_turn(link *ring, source *input) {
    const uint32_t turn = take_below(input, 16);
    if (turn < 5) {
        post(ring, input);
    } else if (turn < 9) {
        serve(ring);
    } else if (turn < 13) {
        collect(ring);
    } else if (turn < 15) {
        ring->damaged |= damage(input, ring->shared, turn == 13 ? 192 : ring->bytes);
    } else {
        ring->damaged |= ring->collected != ring->posted;
        REQUIRE(attach(ring) || ring->damaged);
    }
}

void fuzz_one(source *input) {
    link ring = {.bytes = take_below(input, 8192)};
    const size_t capacity = take_rarely(input, 16) ? (size_t)take_extreme(input) : take_below(input, 300);
    REQUIRE(posix_memalign((void **)&ring.shared, 64, ring.bytes) == 0);
    memset(ring.shared, (int)take_below(input, 256), ring.bytes);
    if (SUCCEEDS(lw_create_mailbox(&ring.firmware, ring.shared, ring.bytes, capacity, &error), ring.shared,
                 ring.bytes)) {
        ring.buffer = fresh(capacity, 0);
        REQUIRE(attach(&ring));
        while (input->left)
            take_turn(&ring, input);
    }
    free(ring.shared);
}

void make_seeds(void) {
    add_random_seeds(32, 200);
}
