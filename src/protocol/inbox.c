/**
 * Copyright (c) 2027, the ucx-torus authors.
 * SPDX-License-Identifier: BSD-3-Clause
 */

#include "inbox.h"
#include "outbox.h"

#include <ucs/sys/math.h>

#include <string.h>

/* One more than the window, which need not start on a block's edge. */
#define TORUS_INBOX_SLOTS ((TORUS_INBOX_WINDOW / TORUS_BLOCK_SIZE) + 1)

/* Each burst still on a slower path leaves one gap. */
#define TORUS_INBOX_RANGES 512


typedef struct {
    uint64_t start;
    uint64_t end;
} torus_range_t;


struct torus_inbox {
    torus_pool_t *pool;
    uint64_t first_block; /* No earlier block is held */
    unsigned block_count;
    unsigned range_count;
    unsigned max_ranges;
    char *blocks[TORUS_INBOX_SLOTS];
    torus_range_t ranges[]; /* Sorted and apart */
};


torus_inbox_t *torus_inbox_create(torus_pool_t *blocks)
{
    torus_inbox_t *inbox = malloc(sizeof(*inbox) +
                                  (TORUS_INBOX_RANGES * sizeof(torus_range_t)));

    if (inbox != NULL) {
        memset(inbox, 0, offsetof(torus_inbox_t, ranges));
        inbox->pool        = blocks;
        inbox->first_block = UINT64_MAX;
        inbox->max_ranges  = TORUS_INBOX_RANGES;
    }

    return inbox;
}

torus_inbox_t *torus_inbox_widen(torus_inbox_t *inbox)
{
    size_t size = sizeof(*inbox) +
                  (sizeof(torus_range_t) * 2 * inbox->max_ranges);
    torus_inbox_t *wider;

    if ((inbox->range_count < inbox->max_ranges) ||
        ((wider = reallocarray(inbox, 1, size)) == NULL)) {
        return inbox;
    }

    wider->max_ranges *= 2;
    return wider;
}

static void torus_inbox_release(torus_inbox_t *inbox, uint64_t block)
{
    char **slot = &inbox->blocks[block % TORUS_INBOX_SLOTS];

    if (*slot != NULL) {
        torus_pool_put(inbox->pool, *slot);
        *slot = NULL;
        --inbox->block_count;
    }
}

void torus_inbox_destroy(torus_inbox_t *inbox)
{
    uint64_t block;

    for (block = inbox->first_block; inbox->block_count > 0; ++block) {
        torus_inbox_release(inbox, block);
    }

    free(inbox);
}

bool torus_inbox_is_empty(const torus_inbox_t *inbox)
{
    return inbox->range_count == 0;
}

unsigned torus_inbox_blocks(const torus_inbox_t *inbox)
{
    return inbox->block_count;
}

static bool torus_inbox_copy(torus_inbox_t *inbox, uint64_t offset,
                             const char *data, size_t length)
{
    size_t skip, part;
    char **slot;

    inbox->first_block = ucs_min(inbox->first_block, offset / TORUS_BLOCK_SIZE);
    for (; length > 0; offset += part, data += part, length -= part) {
        slot = &inbox->blocks[(offset / TORUS_BLOCK_SIZE) % TORUS_INBOX_SLOTS];
        if (*slot == NULL) {
            *slot = torus_pool_get(inbox->pool);
            if (*slot == NULL) {
                return false;
            }

            ++inbox->block_count;
        }

        skip = offset % TORUS_BLOCK_SIZE;
        part = ucs_min(length, TORUS_BLOCK_SIZE - skip);
        memcpy(*slot + skip, data, part);
    }

    return true;
}

/* Replaces the ranges from first up to last by as many as count. */
static void torus_inbox_splice(torus_inbox_t *inbox, unsigned first,
                               unsigned last, unsigned count)
{
    memmove(&inbox->ranges[first + count], &inbox->ranges[last],
            (inbox->range_count - last) * sizeof(torus_range_t));
    inbox->range_count += count - (last - first);
}

bool torus_inbox_store(torus_inbox_t *inbox, uint64_t offset, const void *data,
                       size_t length)
{
    torus_range_t range = {offset, offset + length};
    unsigned last       = inbox->range_count;
    unsigned first;

    /* From the end, where most packets belong */
    while ((last > 0) && (inbox->ranges[last - 1].start > range.end)) {
        --last;
    }

    for (first = last; (first > 0) && (inbox->ranges[first - 1].end >= offset);
         --first) {
        range.start = ucs_min(range.start, inbox->ranges[first - 1].start);
        range.end   = ucs_max(range.end, inbox->ranges[first - 1].end);
    }

    if (((first == last) && (inbox->range_count == inbox->max_ranges)) ||
        !torus_inbox_copy(inbox, offset, data, length)) {
        return false;
    }

    torus_inbox_splice(inbox, first, last, 1);
    inbox->ranges[first] = range;
    return true;
}

struct iovec torus_inbox_advance(torus_inbox_t *inbox, uint64_t offset)
{
    uint64_t block = offset / TORUS_BLOCK_SIZE;
    size_t skip    = offset % TORUS_BLOCK_SIZE;
    unsigned stale = 0;

    for (; inbox->first_block < block; ++inbox->first_block) {
        torus_inbox_release(inbox, inbox->first_block);
    }

    while ((stale < inbox->range_count) &&
           (inbox->ranges[stale].end <= offset)) {
        ++stale;
    }

    if (stale > 0) {
        torus_inbox_splice(inbox, 0, stale, 0);
    }

    if (torus_inbox_is_empty(inbox) || (inbox->ranges[0].start > offset)) {
        return (struct iovec){NULL, 0};
    }

    return (struct iovec){inbox->blocks[block % TORUS_INBOX_SLOTS] + skip,
                          ucs_min(inbox->ranges[0].end - offset,
                                  TORUS_BLOCK_SIZE - skip)};
}
