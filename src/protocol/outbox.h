/**
 * Copyright (c) 2027, the ucx-torus authors.
 * SPDX-License-Identifier: BSD-3-Clause
 */

#ifndef TORUS_OUTBOX_H_
#define TORUS_OUTBOX_H_

/*
 * The bytes of a stream that its receiver has not yet consumed: a queue of
 * chunks, each either a block of ours or memory borrowed from the caller.
 */

#include <base/pool.h>
#include <ucs/datastruct/queue.h>

#include <stdbool.h>
#include <stdint.h>
#include <sys/uio.h>

/* About one offloaded burst, so that most bursts gather from two blocks. */
#define TORUS_BLOCK_SIZE 65536

/* The most that one reservation may ask for. */
#define TORUS_OUTBOX_MAX_RESERVE (TORUS_BLOCK_SIZE / 2)


/* Told, with this pointer, when its memory is no longer needed. */
typedef struct torus_lender {
    void (*release)(struct torus_lender *lender);
} torus_lender_t;


typedef enum {
    TORUS_CHUNK_BLOCK,    /* The data follows the chunk in one block */
    TORUS_CHUNK_PREFIX,   /* The data follows the chunk on the heap */
    TORUS_CHUNK_BORROWED, /* The caller's */
    TORUS_CHUNK_COPY      /* A heap copy of what was borrowed */
} torus_chunk_kind_t;


typedef struct {
    ucs_queue_elem_t queue;
    uint64_t offset;
    char *data;
    torus_lender_t *lender; /* May be NULL */
    uint32_t length;
    torus_chunk_kind_t kind;
} torus_chunk_t;


typedef struct {
    ucs_queue_head_t chunks;
    torus_pool_t *blocks;
    torus_chunk_t *cursor; /* Where the previous read ended, or NULL */
    torus_chunk_t *open;   /* The block being filled, or NULL */
    uint64_t start;
    uint64_t end;
    uint32_t room;        /* In the open block */
    uint32_t block_count; /* Prefixes count too */
} torus_outbox_t;


void torus_outbox_init(torus_outbox_t *outbox, torus_pool_t *blocks);

/* Forgets all bytes, as if they had been consumed. */
void torus_outbox_clear(torus_outbox_t *outbox);

/* Opens a new block; false if the outbox is full or memory is short. */
bool torus_outbox_grow(torus_outbox_t *outbox);

/* How many more bytes may be queued before the receiver consumes some. */
size_t torus_outbox_credit(const torus_outbox_t *outbox);

/* Appends a copied prefix and borrowed data, or neither if it returns false. */
bool torus_outbox_lend(torus_outbox_t *outbox, const void *prefix,
                       size_t prefix_length, void *data, size_t length,
                       torus_lender_t *lender);

/* Replaces all that is borrowed by copies; false if memory is short. */
bool torus_outbox_detach(torus_outbox_t *outbox);

/* The contiguous bytes at a queued offset, at most max of them. */
struct iovec torus_outbox_read(torus_outbox_t *outbox, uint64_t offset,
                               size_t max);

/* Releases the bytes before an offset. */
void torus_outbox_consume(torus_outbox_t *outbox, uint64_t offset);

/* Room for length more bytes, or NULL. Nothing is queued until the commit. */
static inline void *torus_outbox_reserve(torus_outbox_t *outbox, size_t length)
{
    if (ucs_unlikely(length > outbox->room) && !torus_outbox_grow(outbox)) {
        return NULL;
    }

    return outbox->open->data + outbox->open->length;
}

static inline void torus_outbox_commit(torus_outbox_t *outbox, size_t length)
{
    outbox->open->length += length;
    outbox->room -= length;
    outbox->end += length;
}

#endif
