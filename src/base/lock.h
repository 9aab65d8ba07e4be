/**
 * Copyright (c) 2027, the ucx-torus authors.
 * SPDX-License-Identifier: BSD-3-Clause
 */

#ifndef TORUS_LOCK_H_
#define TORUS_LOCK_H_

/*
 * A mutex that costs its main user no atomic instruction.
 *
 * Once one thread has taken the lock many times in a row, the lock is biased to
 * it, and it enters with plain loads and stores. Any other thread takes the
 * mutex and revokes the bias, paying for both with membarrier(2). Only one
 * thread ever gets the bias. The lock is not recursive.
 */

#include <ucs/sys/compiler_def.h>

#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>


typedef struct {
    _Atomic(void *) bias; /* The thread that may skip the mutex, or NULL */
    atomic_bool inside;   /* That thread holds the lock */
    bool by_mutex;        /* How the holder got in */
    atomic_uint waiters;
    void *favourite; /* The thread that has ever had the bias */
    void *last;      /* The last to take the mutex, streak times in a row */
    unsigned streak;
    pthread_mutex_t mutex;
} torus_lock_t;


void torus_lock_init(torus_lock_t *lock);

void torus_lock_cleanup(torus_lock_t *lock);

/* Fails if the lock is held or wanted, and never earns the bias. */
bool torus_lock_try(torus_lock_t *lock);

void torus_lock_acquire_mutex(torus_lock_t *lock);

void torus_lock_release_mutex(torus_lock_t *lock);

static UCS_F_ALWAYS_INLINE void torus_lock_acquire(torus_lock_t *lock)
{
    void *self = __builtin_thread_pointer();

    if (ucs_likely(atomic_load_explicit(&lock->bias, memory_order_relaxed) ==
                   self)) {
        atomic_store_explicit(&lock->inside, true, memory_order_relaxed);
        /* The revoker's membarrier makes this a full fence when it matters:
         * either it sees us inside, or we see that the bias is gone */
        atomic_signal_fence(memory_order_seq_cst);
        if (ucs_likely(atomic_load_explicit(&lock->bias,
                                            memory_order_relaxed) == self)) {
            /* Keeps the compiler from hoisting the protected accesses. Nobody
             * else has been in since we last held the mutex. */
            atomic_signal_fence(memory_order_seq_cst);
            return;
        }

        /* As in release: the revoker may learn of our last visit from this */
        atomic_store_explicit(&lock->inside, false, memory_order_release);
    }

    torus_lock_acquire_mutex(lock);
}

static UCS_F_ALWAYS_INLINE void torus_lock_release(torus_lock_t *lock)
{
    if (ucs_unlikely(lock->by_mutex)) {
        torus_lock_release_mutex(lock);
    } else {
        /* A revoker that sees us outside must see what we did inside */
        atomic_store_explicit(&lock->inside, false, memory_order_release);
    }
}

#endif
