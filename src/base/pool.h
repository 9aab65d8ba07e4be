/**
 * Copyright (c) 2027, the ucx-torus authors.
 * SPDX-License-Identifier: BSD-3-Clause
 */

#ifndef TORUS_POOL_H_
#define TORUS_POOL_H_

/*
 * A cache of equal objects in front of malloc. Unlike ucs_mpool it gives
 * memory back after a burst, so that peers cost nothing once they are quiet.
 */

#include <stdlib.h>


typedef struct {
    void *free_list; /* Linked through each object's first word */
    size_t size;
    unsigned count;
    unsigned max_count;
} torus_pool_t;


static inline void torus_pool_init(torus_pool_t *pool, size_t size,
                                   unsigned max_count)
{
    pool->free_list = NULL;
    pool->size      = size;
    pool->count     = 0;
    pool->max_count = max_count;
}

/* Returns NULL when out of memory. */
static inline void *torus_pool_get(torus_pool_t *pool)
{
    void *object = pool->free_list;

    if (object == NULL) {
        return malloc(pool->size);
    }

    pool->free_list = *(void **)object;
    --pool->count;
    return object;
}

static inline void torus_pool_put(torus_pool_t *pool, void *object)
{
    if (pool->count >= pool->max_count) {
        free(object);
        return;
    }

    *(void **)object = pool->free_list;
    pool->free_list  = object;
    ++pool->count;
}

static inline void torus_pool_cleanup(torus_pool_t *pool)
{
    while (pool->count > 0) {
        free(torus_pool_get(pool));
    }
}

#endif
