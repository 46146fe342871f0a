/* A ring of requests in memory that a host shares with firmware. docs/reference/mailbox.md has its bytes.
 *
 * The memory is aligned to 64 bytes, and either uncached or coherent. One thread on each side uses the ring.
 * No function waits: each side polls or rings a doorbell of its own, and the host keeps the timeout. */
#ifndef LANEWISE_MAILBOX_H
#define LANEWISE_MAILBOX_H

#include "base.h"

/* One side's own state, which must not lie in the shared memory. Only the library writes it. */
typedef struct lw_mailbox {
    void *shared;
    uint32_t slots;    /* The most requests that may await collection. */
    uint32_t capacity; /* The most bytes in a request. */
    uint32_t opaque[14];
} lw_mailbox;

/* A request's kind. Those from LW_REQUEST_USER on mean what the firmware likes. */
enum { LW_REQUEST_COMMAND = 0, LW_REQUEST_USER = 0x10000 };

typedef struct lw_request {
    uint32_t sequence, kind, bytes;
    uint32_t reserved;
} lw_request;

/* lw_reply.flags */
enum { LW_REPLY_RING_FAULT = 1 /* It answers no request: `sequence` is a ring index that made no sense. */ };

typedef struct lw_reply {
    uint32_t sequence;
    lw_status status;
    uint32_t flags;
    uint32_t reserved[5];
    uint64_t values[4]; /* The firmware's own, such as a cycle count. */
    lw_error error;     /* Empty with LW_OK. */
} lw_reply;

/* Firmware: lays out an empty ring for requests of up to `capacity` bytes, with as many slots as fit. */
LW_API lw_status lw_create_mailbox(lw_mailbox *mailbox, void *shared, size_t shared_bytes, size_t capacity,
                                   lw_error *error);

/* Firmware: copies the next request to `buffer`, which has the ring's capacity and is out of the host's
 * reach, and returns 1; or returns 0 if there is none. It answers malformed requests itself. */
LW_API int lw_take_request(lw_mailbox *mailbox, void *buffer, lw_request *request);

/* Firmware: answers the request that was taken last. `values`, four of them, and `error` may be NULL. */
LW_API void lw_answer_request(lw_mailbox *mailbox, lw_status status, const uint64_t *values,
                              const lw_error *error);

/* Host: joins a ring, after any requests that it already holds. Fails until the firmware has created it. */
LW_API lw_status lw_attach_mailbox(lw_mailbox *mailbox, void *shared, size_t shared_bytes, lw_error *error);

/* Host: posts a request, after everything that this thread has written. A full ring gives LW_NO_MEMORY.
 * `sequence` may be NULL. */
LW_API lw_status lw_post_request(lw_mailbox *mailbox, uint32_t kind, const void *data, size_t bytes,
                                 uint32_t *sequence, lw_error *error);

/* Host: copies out the oldest reply and returns 1, or returns 0 if there is none yet. What the command wrote
 * may be read from then on. */
LW_API int lw_collect_reply(lw_mailbox *mailbox, lw_reply *reply);

#endif
