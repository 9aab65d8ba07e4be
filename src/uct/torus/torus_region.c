/**
 * Copyright (c) 2027, the ucx-torus authors.
 * SPDX-License-Identifier: BSD-3-Clause
 */

#include "torus_region.h"

#include <sched.h>
#include <sys/random.h>

#define UCT_TORUS_REGIONS_PER_PAGE UCS_BIT(UCT_TORUS_REGION_PAGE_BITS)


void uct_torus_regions_init(uct_torus_regions_t *regions)
{
    pthread_mutex_init(&regions->mutex, NULL);
}

void uct_torus_regions_cleanup(uct_torus_regions_t *regions)
{
    while (regions->page_count > 0) {
        ucs_free(regions->pages[--regions->page_count]);
    }

    pthread_mutex_destroy(&regions->mutex);
}

static void uct_torus_region_release(torus_lender_t *lender)
{
    uct_torus_region_unpin(
            ucs_container_of(lender, uct_torus_region_t, lender));
}

static int uct_torus_regions_grow(uct_torus_regions_t *regions)
{
    uct_torus_region_t *page;
    unsigned i;

    if (regions->page_count == UCT_TORUS_REGION_PAGES) {
        return 0;
    }

    page = ucs_calloc(UCT_TORUS_REGIONS_PER_PAGE, sizeof(*page),
                      "torus_regions");
    if (page == NULL) {
        return 0;
    }

    for (i = UCT_TORUS_REGIONS_PER_PAGE; i-- > 0;) {
        page[i].lender.release = uct_torus_region_release;
        page[i].index = (regions->page_count * UCT_TORUS_REGIONS_PER_PAGE) + i;
        page[i].next_free  = regions->free_list;
        regions->free_list = &page[i];
    }

    /* A thread that finds the page must see it initialized */
    atomic_store_explicit(&regions->pages[regions->page_count++], page,
                          memory_order_release);
    return 1;
}

static int uct_torus_regions_refill_random(uct_torus_regions_t *regions)
{
    if (getrandom(regions->random, sizeof(regions->random), 0) !=
        sizeof(regions->random)) {
        return 0;
    }

    regions->random_count = ucs_static_array_size(regions->random);
    return 1;
}

uct_torus_region_t *uct_torus_region_create(uct_torus_regions_t *regions,
                                            const uct_torus_extent_t *extent)
{
    uct_torus_region_t *region = NULL;
    uint64_t secret;

    pthread_mutex_lock(&regions->mutex);
    if (((regions->free_list != NULL) || uct_torus_regions_grow(regions)) &&
        ((regions->random_count > 0) ||
         uct_torus_regions_refill_random(regions))) {
        secret             = regions->random[--regions->random_count] | 1;
        region             = regions->free_list;
        regions->free_list = region->next_free;
        region->extent     = *extent;
        region->fd         = -1;
        /* A thread that matches the key must see the extent */
        atomic_store_explicit(&region->key,
                              (secret << UCT_TORUS_REGION_INDEX_BITS) |
                                      region->index,
                              memory_order_release);
    }

    pthread_mutex_unlock(&regions->mutex);
    return region;
}

int uct_torus_region_revoke(uct_torus_region_t *region)
{
    /* These and the pair in uct_torus_region_pin are sequentially consistent:
     * either we see its pin, or it sees that the key is gone */
    atomic_store(&region->key, 0);
    return atomic_load(&region->pins) > 0;
}

void uct_torus_region_destroy(uct_torus_regions_t *regions,
                              uct_torus_region_t *region)
{
    while (atomic_load(&region->pins) > 0) {
        sched_yield();
    }

    pthread_mutex_lock(&regions->mutex);
    region->next_free  = regions->free_list;
    regions->free_list = region;
    pthread_mutex_unlock(&regions->mutex);
}

uct_torus_region_t *uct_torus_region_pin(uct_torus_regions_t *regions,
                                         uint64_t key, uint64_t address,
                                         uint64_t length, unsigned right)
{
    unsigned index = key & UCS_MASK(UCT_TORUS_REGION_INDEX_BITS);
    uct_torus_region_t *region;

    region = atomic_load_explicit(
            &regions->pages[index / UCT_TORUS_REGIONS_PER_PAGE],
            memory_order_acquire);
    if (ucs_unlikely((region == NULL) || (key == 0))) {
        return NULL;
    }

    region += index % UCT_TORUS_REGIONS_PER_PAGE;
    atomic_fetch_add(&region->pins, 1);
    if (ucs_likely((atomic_load(&region->key) == key) &&
                   uct_torus_extent_permits(&region->extent, address, length,
                                            right))) {
        return region;
    }

    uct_torus_region_unpin(region);
    return NULL;
}
