/**
 * Copyright (c) 2027, the ucx-torus authors.
 * SPDX-License-Identifier: BSD-3-Clause
 */

#include "contest.h"

#include <base/lock.h>

#include <stdlib.h>


struct contest {
    torus_lock_t lock;
    volatile uint64_t count;
};


contest_t *contest_create(void)
{
    contest_t *contest = calloc(1, sizeof(*contest));

    if (contest != NULL) {
        torus_lock_init(&contest->lock);
    }

    return contest;
}

void contest_destroy(contest_t *contest)
{
    torus_lock_cleanup(&contest->lock);
    free(contest);
}

void contest_acquire(contest_t *contest)
{
    torus_lock_acquire(&contest->lock);
}

bool contest_try(contest_t *contest)
{
    return torus_lock_try(&contest->lock);
}

void contest_release(contest_t *contest)
{
    torus_lock_release(&contest->lock);
}

uint64_t contest_count(contest_t *contest)
{
    uint64_t count = contest->count + 1;
    int i;

    for (i = 0; i < 16; ++i) {
        contest->count = count;
    }

    return count;
}

bool contest_is_biased(contest_t *contest)
{
    return !contest->lock.by_mutex;
}
