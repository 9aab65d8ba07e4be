/**
 * Copyright (c) 2027, the ucx-torus authors.
 * SPDX-License-Identifier: BSD-3-Clause
 */

/* The real biased lock, between its favourite and two other threads. */

#include "atomics.h"

#include <pthread.h>
#include <sched.h>
#include <sys/syscall.h>
#include <unistd.h>

static char identities[MODEL_MAX_THREADS];
static unsigned yields[MODEL_MAX_THREADS];

static int mutex_try(pthread_mutex_t *mutex)
{
    return (int)model_modify(mutex, 0, 1,
                             MODEL_SITE("modify", memory_order_acquire));
}

static void mutex_lock(pthread_mutex_t *mutex)
{
    if (mutex_try(mutex) != 0) {
        model_abandon();
    }
}

static void mutex_unlock(pthread_mutex_t *mutex)
{
    model_store(mutex, 0, MODEL_SITE("store", memory_order_release));
}

/* More turns of a spin would show nothing new. */
static void spin_once(void)
{
    if (++yields[model_thread()] > 1) {
        model_abandon();
    }
}

#define pthread_mutex_trylock          mutex_try
#define pthread_mutex_lock             mutex_lock
#define pthread_mutex_unlock           mutex_unlock
#define sched_yield                    spin_once
#define pthread_once(_once, _function) ((void)(_once), (void)(_function))
#define syscall(...) \
    (model_membarrier(MODEL_SITE("membarrier", memory_order_seq_cst)), 0)
// NOLINTNEXTLINE(bugprone-reserved-identifier): the compiler chose the name
#define __builtin_thread_pointer() (&identities[model_thread()])

// NOLINTNEXTLINE(bugprone-suspicious-include): compiled with other atomics
#include <base/lock.c>

static torus_lock_t lock;
static uint64_t guarded;


static void use_and_release(void)
{
    model_write(&guarded, model_read(&guarded) + 1);
    torus_lock_release(&lock);
}

static void enter(void)
{
    torus_lock_acquire(&lock);
    use_and_release();
}

static void enter_twice(void)
{
    enter();
    enter();
}

static void try_to_enter(void)
{
    if (torus_lock_try(&lock)) {
        use_and_release();
    }
}

/* The first thread's next visit earns it the bias. */
static void start_on_the_brink(void)
{
    memset(yields, 0, sizeof(yields));
    torus_lock_init(&lock);
    torus_lock_register(NULL);
    enter();
    lock.streak = TORUS_LOCK_STREAK;
}

static void start_biased(void)
{
    start_on_the_brink();
    enter();
    model_require(atomic_load(&lock.bias) != NULL, "the lock is biased");
}

const model_scenario_t model_lock_scenarios[] = {
        {"the bias is revoked", start_biased, {enter_twice, enter}, NULL},
        {"the bias is earned", start_on_the_brink, {enter_twice, enter}, NULL},
        {"one tries and one waits",
         start_biased,
         {enter, try_to_enter, enter},
         NULL},
        {NULL}};
