/**
 * Copyright (c) 2027, the ucx-torus authors.
 * SPDX-License-Identifier: BSD-3-Clause
 */

#include "outbox.h"

#include <ucs/sys/math.h>

#include <string.h>

/* Twice what six 10 Gbit/s paths hold in a round trip of 0.5 ms. */
#define TORUS_OUTBOX_MAX_BYTES (8 * UCS_MBYTE)

/* Bounds the memory that one peer which reads nothing can tie up. */
#define TORUS_OUTBOX_MAX_BLOCKS 64


void torus_outbox_init(torus_outbox_t *outbox, torus_pool_t *blocks)
{
    memset(outbox, 0, sizeof(*outbox));
    ucs_queue_head_init(&outbox->chunks);
    outbox->blocks = blocks;
}

void torus_outbox_clear(torus_outbox_t *outbox)
{
    torus_outbox_consume(outbox, outbox->end);
}

size_t torus_outbox_credit(const torus_outbox_t *outbox)
{
    size_t queued = outbox->end - outbox->start;

    return TORUS_OUTBOX_MAX_BYTES - ucs_min(queued, TORUS_OUTBOX_MAX_BYTES);
}

static bool torus_outbox_is_full(const torus_outbox_t *outbox)
{
    return (outbox->block_count >= TORUS_OUTBOX_MAX_BLOCKS) ||
           (torus_outbox_credit(outbox) == 0);
}

bool torus_outbox_grow(torus_outbox_t *outbox)
{
    torus_chunk_t *chunk;

    if (torus_outbox_is_full(outbox)) {
        return false;
    }

    chunk = torus_pool_get(outbox->blocks);
    if (chunk == NULL) {
        return false;
    }

    *chunk = (torus_chunk_t){.offset = outbox->end,
                             .data   = (char *)(chunk + 1),
                             .kind   = TORUS_CHUNK_BLOCK};
    ucs_queue_push(&outbox->chunks, &chunk->queue);
    outbox->open = chunk;
    outbox->room = TORUS_BLOCK_SIZE - sizeof(*chunk);
    ++outbox->block_count;
    return true;
}

/* A chunk of its own size: a whole block for each prefix would make a message
 * in flight cost 64 KiB. */
static bool torus_outbox_add_prefix(torus_outbox_t *outbox, const void *prefix,
                                    size_t length)
{
    torus_chunk_t *chunk = malloc(sizeof(*chunk) + length);

    if (chunk == NULL) {
        return false;
    }

    *chunk = (torus_chunk_t){.offset = outbox->end,
                             .data   = memcpy(chunk + 1, prefix, length),
                             .length = length,
                             .kind   = TORUS_CHUNK_PREFIX};
    ucs_queue_push(&outbox->chunks, &chunk->queue);
    outbox->end += length;
    ++outbox->block_count;
    return true;
}

bool torus_outbox_lend(torus_outbox_t *outbox, const void *prefix,
                       size_t prefix_length, void *data, size_t length,
                       torus_lender_t *lender)
{
    torus_chunk_t *chunk;

    if ((outbox->open == NULL) && torus_outbox_is_full(outbox)) {
        return false;
    }

    chunk = malloc(sizeof(*chunk));
    if (chunk == NULL) {
        return false;
    }

    if (!torus_outbox_add_prefix(outbox, prefix, prefix_length)) {
        free(chunk);
        return false;
    }

    *chunk = (torus_chunk_t){.offset = outbox->end,
                             .data   = data,
                             .lender = lender,
                             .length = length,
                             .kind   = TORUS_CHUNK_BORROWED};
    ucs_queue_push(&outbox->chunks, &chunk->queue);
    outbox->open = NULL;
    outbox->room = 0;
    outbox->end += length;
    return true;
}

static void torus_chunk_give_back(torus_chunk_t *chunk)
{
    if (chunk->lender != NULL) {
        chunk->lender->release(chunk->lender);
        chunk->lender = NULL;
    }
}

bool torus_outbox_detach(torus_outbox_t *outbox)
{
    torus_chunk_t *chunk;
    void *copy;

    ucs_queue_for_each(chunk, &outbox->chunks, queue) {
        if (chunk->kind != TORUS_CHUNK_BORROWED) {
            continue;
        }

        copy = malloc(chunk->length);
        if (copy == NULL) {
            return false;
        }

        chunk->data = memcpy(copy, chunk->data, chunk->length);
        chunk->kind = TORUS_CHUNK_COPY;
        torus_chunk_give_back(chunk);
    }

    return true;
}

struct iovec torus_outbox_read(torus_outbox_t *outbox, uint64_t offset,
                               size_t max)
{
    torus_chunk_t *chunk = outbox->cursor;
    size_t skip;

    ucs_assert((offset >= outbox->start) && (offset < outbox->end));
    if ((chunk == NULL) || (offset < chunk->offset)) {
        chunk = ucs_queue_head_elem_non_empty(&outbox->chunks, torus_chunk_t,
                                              queue);
    }

    while (offset >= (chunk->offset + chunk->length)) {
        chunk = ucs_container_of(chunk->queue.next, torus_chunk_t, queue);
    }

    outbox->cursor = chunk;
    skip           = offset - chunk->offset;
    return (struct iovec){chunk->data + skip,
                          ucs_min(chunk->length - skip, max)};
}

static void torus_outbox_release(torus_outbox_t *outbox, torus_chunk_t *chunk)
{
    if (chunk == outbox->cursor) {
        outbox->cursor = NULL;
    }

    if (chunk == outbox->open) {
        outbox->open = NULL;
        outbox->room = 0;
    }

    if (chunk->kind == TORUS_CHUNK_BLOCK) {
        --outbox->block_count;
        torus_pool_put(outbox->blocks, chunk);
        return;
    }

    if (chunk->kind == TORUS_CHUNK_PREFIX) {
        --outbox->block_count;
    } else if (chunk->kind == TORUS_CHUNK_COPY) {
        free(chunk->data);
    }

    torus_chunk_give_back(chunk);
    free(chunk);
}

void torus_outbox_consume(torus_outbox_t *outbox, uint64_t offset)
{
    torus_chunk_t *chunk;

    outbox->start = offset;
    ucs_queue_for_each_extract(chunk, &outbox->chunks, queue,
                               (chunk->offset + chunk->length) <= offset) {
        torus_outbox_release(outbox, chunk);
    }
}
