/**
 * Copyright (c) 2027, the ucx-torus authors.
 * SPDX-License-Identifier: BSD-3-Clause
 */

/* Counts and fails allocations. The linker's --wrap sends the calls here. */

#include "simulation.h"

namespace {

long live;
unsigned failure_period;
uint64_t failure_state;

void *counted(void *block)
{
    live += (block != nullptr) ? 1 : 0;
    return block;
}

} // namespace

long sim::live_allocations()
{
    return live;
}

void sim::fail_allocations(unsigned period, uint64_t seed)
{
    failure_period = period;
    failure_state  = seed;
}

// NOLINTBEGIN(bugprone-reserved-identifier): the linker chooses these names
extern "C" {

void *__real_malloc(size_t size);
void *__real_calloc(size_t count, size_t size);
void *__real_reallocarray(void *block, size_t count, size_t size);
void __real_free(void *block);

void *__wrap_malloc(size_t size)
{
    /* Knuth's linear congruential generator */
    failure_state = (failure_state * 6364136223846793005ULL) + 1;
    if ((failure_period > 0) &&
        (((failure_state >> 33) % failure_period) == 0)) {
        return nullptr;
    }

    return counted(__real_malloc(size));
}

void *__wrap_calloc(size_t count, size_t size)
{
    return counted(__real_calloc(count, size));
}

void *__wrap_reallocarray(void *block, size_t count, size_t size)
{
    void *moved = __real_reallocarray(block, count, size);

    return (block == nullptr) ? counted(moved) : moved;
}

void __wrap_free(void *block)
{
    live -= (block != nullptr) ? 1 : 0;
    __real_free(block);
}
}
// NOLINTEND(bugprone-reserved-identifier)
