/**
 * Copyright (c) 2027, the ucx-torus authors.
 * SPDX-License-Identifier: BSD-3-Clause
 */

#ifndef UCT_TORUS_REGION_H_
#define UCT_TORUS_REGION_H_

/*
 * A memory domain's registrations. Every access that a peer asks for is checked
 * here against the key, bounds and rights of a live one. Any thread may pin a
 * region, without a lock.
 */

#include "torus_compat.h"

#include <protocol/outbox.h>

#include <pthread.h>
#include <stdatomic.h>

/* A key is the region's index in its low bits, and random above them. */
#define UCT_TORUS_REGION_PAGE_BITS  10
#define UCT_TORUS_REGION_INDEX_BITS 22
#define UCT_TORUS_REGION_PAGES \
    UCS_BIT(UCT_TORUS_REGION_INDEX_BITS - UCT_TORUS_REGION_PAGE_BITS)


typedef struct {
    uint64_t address;
    uint64_t length;
    uint32_t rights; /* UCT_MD_MEM_ACCESS_REMOTE_* */
} UCS_S_PACKED uct_torus_extent_t;


typedef struct uct_torus_region {
    torus_lender_t lender; /* Unpins it */
    _Atomic uint64_t key;  /* 0 while it is not live */
    atomic_uint pins;
    uint32_t index;
    uct_torus_extent_t extent;
    int fd;             /* Of memory that we allocated; otherwise -1 */
    uint64_t shared_id; /* In that descriptor's name */
    struct uct_torus_region *next_free;
} uct_torus_region_t;


typedef struct {
    pthread_mutex_t mutex;
    uct_torus_region_t *free_list;
    unsigned page_count;
    unsigned random_count;
    uint64_t random[32];
    _Atomic(uct_torus_region_t *) pages[UCT_TORUS_REGION_PAGES];
} uct_torus_regions_t;


/* Takes zeroed memory. */
void uct_torus_regions_init(uct_torus_regions_t *regions);

void uct_torus_regions_cleanup(uct_torus_regions_t *regions);

/* Returns NULL if there is no memory or index left. */
uct_torus_region_t *uct_torus_region_create(uct_torus_regions_t *regions,
                                            const uct_torus_extent_t *extent);

/* Refuses all new pins, and returns whether some are still held. */
int uct_torus_region_revoke(uct_torus_region_t *region);

/* Of a revoked region, once only passing accesses can hold pins. */
void uct_torus_region_destroy(uct_torus_regions_t *regions,
                              uct_torus_region_t *region);

/* The region that permits an access, which stays valid until it is unpinned;
 * or NULL. */
uct_torus_region_t *uct_torus_region_pin(uct_torus_regions_t *regions,
                                         uint64_t key, uint64_t address,
                                         uint64_t length, unsigned right);

static UCS_F_ALWAYS_INLINE void
uct_torus_region_unpin(uct_torus_region_t *region)
{
    /* Whoever sees the last pin go must see our access finished */
    atomic_fetch_sub_explicit(&region->pins, 1, memory_order_release);
}

static UCS_F_ALWAYS_INLINE int
uct_torus_extent_permits(const uct_torus_extent_t *extent, uint64_t address,
                         uint64_t length, unsigned right)
{
    /* An address below the start wraps to a huge offset */
    uint64_t offset = address - extent->address;

    return (extent->rights & right) && (offset <= extent->length) &&
           (length <= (extent->length - offset));
}

#endif
