/* Both sides of the mailbox. Neither trusts the shared memory: each keeps the ring's geometry and its own
 * index to itself, and reads a shared value once. Indices count requests, and wrap at 2^32. */
#include "abi/base/report.h"

#include <lanewise/mailbox.h>

#include <stdatomic.h>
#include <stdbool.h>
#include <string.h>

enum { MAGIC = 0x424d574c /* "LWMB" */, VERSION = 1, LINE = 64, MAX_SLOTS = 256, MAX_CAPACITY = 1 << 20 };

/* No line of 64 bytes is written by both sides. The slots follow. */
typedef struct ring {
    volatile uint32_t magic, version, slots, capacity, reserved0[12];
    volatile uint32_t posted, reserved1[15];
    volatile uint32_t answered, faults, reserved2[14];
    lw_reply fault;
} ring;

typedef struct slot {
    lw_reply reply;
    lw_request request;
    uint8_t reserved[LINE - sizeof(lw_request)];
    uint8_t data[];
} slot;

_Static_assert(sizeof(ring) == 512 && sizeof(slot) == 384, "stored sizes");

/* lw_mailbox.opaque. NEXT is the next request to post or to answer. */
enum { NEXT, COLLECTED, FAULTS, BAD_INDEX, IN_FAULT };

/* The other side may lie outside the inner shareable domain, which is all that C11's fence covers on Arm. */
static void barrier(void) {
#if defined(__aarch64__) || (defined(__arm__) && __ARM_ARCH >= 7)
    __asm__ volatile("dmb sy" : : : "memory");
#else
    atomic_thread_fence(memory_order_seq_cst);
#endif
}

static size_t slot_bytes(size_t capacity) {
    return sizeof(slot) + (capacity + LINE - 1) / LINE * LINE;
}

static slot *slot_of(const lw_mailbox *mailbox, uint32_t sequence) {
    const size_t index = sequence & (mailbox->slots - 1);
    return (slot *)((uint8_t *)mailbox->shared + sizeof(ring) + index * slot_bytes(mailbox->capacity));
}

static lw_status check_memory(const lw_mailbox *mailbox, const void *shared, size_t bytes, size_t capacity,
                              const lw_report *report) {
    if (!mailbox || !shared)
        return LW_REFUSE(report, "%s is NULL", mailbox ? "shared" : "mailbox");
    if ((uintptr_t)shared % LINE)
        return LW_REFUSE(report, "shared is not aligned to 64 bytes");
    if (capacity > MAX_CAPACITY)
        return LW_REFUSE(report, "capacity is %zu, but the most is 2^20", capacity);
    if (bytes < sizeof(ring) + slot_bytes(capacity))
        return LW_FAIL(report, LW_NO_MEMORY, "shared_bytes is %zu, but a ring of one slot takes %zu", bytes,
                       sizeof(ring) + slot_bytes(capacity));
    return LW_OK;
}

lw_status lw_create_mailbox(lw_mailbox *mailbox, void *shared, size_t shared_bytes, size_t capacity,
                            lw_error *error) {
    LW_TRY(check_memory(mailbox, shared, shared_bytes, capacity, &(lw_report){error, "mailbox"}));
    *mailbox = (lw_mailbox){.shared = shared, .slots = MAX_SLOTS, .capacity = (uint32_t)capacity};
    while (mailbox->slots > (shared_bytes - sizeof(ring)) / slot_bytes(capacity))
        mailbox->slots /= 2;
    ring *header = shared;
    header->magic = 0;
    barrier();
    memset(shared, 0, sizeof(ring));
    /* No stale frame may pass for the first one of its slot. */
    for (uint32_t i = 0; i < mailbox->slots; i++)
        slot_of(mailbox, i)->request.sequence = ~i;
    header->version = VERSION;
    header->slots = mailbox->slots;
    header->capacity = mailbox->capacity;
    barrier();
    header->magic = MAGIC;
    return LW_OK;
}

static void write_reply(lw_reply *reply, uint32_t sequence, lw_status status, const lw_error *error) {
    memset(reply, 0, sizeof *reply);
    reply->sequence = sequence;
    reply->status = status;
    for (size_t i = 0; status != LW_OK && error && i + 1 < sizeof error->message && error->message[i]; i++)
        reply->error.message[i] = error->message[i];
}

void lw_answer_request(lw_mailbox *mailbox, lw_status status, const uint64_t *values, const lw_error *error) {
    lw_reply *reply = &slot_of(mailbox, mailbox->opaque[NEXT])->reply;
    write_reply(reply, mailbox->opaque[NEXT], status, error);
    if (values)
        memcpy(reply->values, values, sizeof reply->values);
    barrier();
    ((ring *)mailbox->shared)->answered = ++mailbox->opaque[NEXT];
}

/* Once for each bad value. The host's next request mends the index. */
static void report_index(lw_mailbox *mailbox, uint32_t posted) {
    ring *header = mailbox->shared;
    if (mailbox->opaque[IN_FAULT] && mailbox->opaque[BAD_INDEX] == posted)
        return;
    mailbox->opaque[IN_FAULT] = true;
    mailbox->opaque[BAD_INDEX] = posted;
    lw_error error;
    const lw_report report = {&error, "mailbox"};
    const lw_status status =
        LW_REFUSE(&report, "the ring index is %u, but with %u answered and %u slots it cannot be",
                  (unsigned)posted, (unsigned)mailbox->opaque[NEXT], (unsigned)mailbox->slots);
    write_reply(&header->fault, posted, status, &error);
    header->fault.flags = LW_REPLY_RING_FAULT;
    barrier();
    header->faults = ++mailbox->opaque[FAULTS];
}

static lw_status check_frame(const lw_mailbox *mailbox, const lw_request *request, const lw_report *report) {
    if (request->sequence != mailbox->opaque[NEXT])
        return LW_REFUSE(report, "request.sequence is %u, but the ring is at %u", (unsigned)request->sequence,
                         (unsigned)mailbox->opaque[NEXT]);
    if (request->bytes > mailbox->capacity)
        return LW_REFUSE(report, "request.bytes is %u, but a slot holds %u", (unsigned)request->bytes,
                         (unsigned)mailbox->capacity);
    if (request->reserved)
        return LW_REFUSE(report, "request.reserved is not zero");
    return LW_OK;
}

int lw_take_request(lw_mailbox *mailbox, void *buffer, lw_request *request) {
    const uint32_t posted = ((ring *)mailbox->shared)->posted;
    if (posted - mailbox->opaque[NEXT] > mailbox->slots) {
        report_index(mailbox, posted);
        return 0;
    }
    mailbox->opaque[IN_FAULT] = false;
    while (mailbox->opaque[NEXT] != posted) {
        const slot *next = slot_of(mailbox, mailbox->opaque[NEXT]);
        barrier();
        *request = next->request;
        barrier(); /* The compiler must not go back to the shared copy. */
        lw_error error;
        const lw_status status = check_frame(mailbox, request, &(lw_report){&error, "mailbox"});
        if (status == LW_OK) {
            memcpy(buffer, next->data, request->bytes);
            barrier();
            return 1;
        }
        lw_answer_request(mailbox, status, NULL, &error);
    }
    return 0;
}

lw_status lw_attach_mailbox(lw_mailbox *mailbox, void *shared, size_t shared_bytes, lw_error *error) {
    const lw_report report = {error, "mailbox"};
    LW_TRY(check_memory(mailbox, shared, shared_bytes, 0, &report));
    const ring *header = shared;
    if (header->magic != MAGIC)
        return LW_REFUSE(&report,
                         "shared does not start with \"LWMB\": no firmware has created a ring there");
    barrier();
    const uint32_t version = header->version, slots = header->slots, capacity = header->capacity;
    if (version != VERSION)
        return LW_FAIL(&report, LW_UNSUPPORTED, "the ring has version %u, but this release knows only 1",
                       (unsigned)version);
    if (slots == 0 || (slots & (slots - 1)) || slots > MAX_SLOTS || capacity > MAX_CAPACITY ||
        slots > (shared_bytes - sizeof(ring)) / slot_bytes(capacity))
        return LW_REFUSE(&report, "the ring claims %u slots of %u bytes, which is no ring within %zu bytes",
                         (unsigned)slots, (unsigned)capacity, shared_bytes);
    const uint32_t posted = header->posted, answered = header->answered;
    const uint32_t next = posted - answered <= slots ? posted : answered;
    *mailbox =
        (lw_mailbox){shared, slots, capacity, {[NEXT] = next, [COLLECTED] = next, [FAULTS] = header->faults}};
    return LW_OK;
}

/* If the ring index ran ahead, the firmware has refused requests that were never posted. Skips those, and
 * gives the number of replies that wait. */
static uint32_t catch_up(lw_mailbox *mailbox) {
    const uint32_t answered = ((ring *)mailbox->shared)->answered;
    if ((int32_t)(answered - mailbox->opaque[NEXT]) > 0)
        mailbox->opaque[NEXT] = answered;
    if (mailbox->opaque[NEXT] - mailbox->opaque[COLLECTED] > mailbox->slots)
        mailbox->opaque[COLLECTED] = mailbox->opaque[NEXT] - mailbox->slots;
    const uint32_t waiting = answered - mailbox->opaque[COLLECTED];
    return waiting <= mailbox->slots ? waiting : 0;
}

lw_status lw_post_request(lw_mailbox *mailbox, uint32_t kind, const void *data, size_t bytes,
                          uint32_t *sequence, lw_error *error) {
    const lw_report report = {error, "mailbox"};
    if (bytes > mailbox->capacity)
        return LW_REFUSE(&report, "bytes is %zu, but a slot holds %u", bytes, (unsigned)mailbox->capacity);
    if (bytes && !data)
        return LW_REFUSE(&report, "data is NULL");
    catch_up(mailbox);
    const uint32_t next = mailbox->opaque[NEXT];
    if (next - mailbox->opaque[COLLECTED] == mailbox->slots)
        return LW_FAIL(&report, LW_NO_MEMORY, "all %u slots await an answer or its collection",
                       (unsigned)mailbox->slots);
    slot *target = slot_of(mailbox, next);
    target->request = (lw_request){.sequence = next, .kind = kind, .bytes = (uint32_t)bytes};
    if (bytes)
        memcpy(target->data, data, bytes);
    barrier();
    ((ring *)mailbox->shared)->posted = ++mailbox->opaque[NEXT];
    if (sequence)
        *sequence = next;
    return LW_OK;
}

int lw_collect_reply(lw_mailbox *mailbox, lw_reply *reply) {
    const ring *header = mailbox->shared;
    const uint32_t faults = header->faults;
    const lw_reply *source = &header->fault;
    if (faults != mailbox->opaque[FAULTS])
        mailbox->opaque[FAULTS] = faults;
    else if (catch_up(mailbox))
        source = &slot_of(mailbox, mailbox->opaque[COLLECTED]++)->reply;
    else
        return 0;
    barrier();
    *reply = *source;
    barrier();
    reply->error.message[sizeof reply->error.message - 1] = 0;
    return 1;
}
