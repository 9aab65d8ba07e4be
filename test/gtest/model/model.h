/**
 * Copyright (c) 2027, the ucx-torus authors.
 * SPDX-License-Identifier: BSD-3-Clause
 */

#ifndef TORUS_TEST_MODEL_H_
#define TORUS_TEST_MODEL_H_

/*
 * A model checker for C11's memory orders. It runs a few short threads of real
 * code in every interleaving, and lets each load return every store that the
 * orders allow, however stale. Plain accesses are checked for data races, which
 * covers what a weak CPU would do to them.
 *
 * It never reorders two atomic stores to one place, nor an atomic load with a
 * later atomic store, and the compiler is taken to keep the program's order.
 */

#include <stdbool.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#define MODEL_MAX_THREADS 3


/* One atomic operation in the source. */
typedef struct {
    const char *function;
    const char *operation;
    int order; /* __ATOMIC_RELAXED and so on */
} model_site_t;


typedef struct {
    const char *name;
    void (*set_up)(void); /* As the first thread, before the others exist */
    void (*threads[MODEL_MAX_THREADS])(void);
    void (*finish)(void); /* After all of them; may be NULL */
} model_scenario_t;


typedef struct {
    const char *violation; /* NULL if there is none */
    unsigned long states;
    unsigned long endings; /* Runs in which every thread finished */
} model_result_t;


/* The operations that match "weakened", unless it is NULL, become relaxed. */
model_result_t model_check(const model_scenario_t *scenario,
                           const model_site_t *weakened);

/* These end with one that has no name. */
extern const model_scenario_t model_ring_scenarios[];
extern const model_scenario_t model_lock_scenarios[];

/* The rest is for scenarios, and for the code that atomics.h diverts. */

void model_require(bool condition, const char *promise);

/* Drops a run in which a thread would wait: in another it comes later. */
void model_abandon(void);

unsigned model_thread(void);

/* Plain accesses. Like all memory here, a word starts as 0. */
uint64_t model_read(const void *address);

void model_write(const void *address, uint64_t value);

uint64_t model_load(const volatile void *address, model_site_t site);

void model_store(const volatile void *address, uint64_t value,
                 model_site_t site);

/* Stores (old & keep) + add, and returns the old value. */
uint64_t model_modify(const volatile void *address, uint64_t keep, uint64_t add,
                      model_site_t site);

void model_fence(model_site_t site);

/* A fence in every thread, wherever it is. */
void model_membarrier(model_site_t site);

#ifdef __cplusplus
}
#endif

#endif
