/**
 * Copyright (c) 2027, the ucx-torus authors.
 * SPDX-License-Identifier: BSD-3-Clause
 */

#include "lock.h"
#include "thread.h"

#include <linux/membarrier.h>
#include <sched.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

/* A revocation costs about as much as this many turns of the mutex. */
#define TORUS_LOCK_STREAK 256


/* Where the kernel refuses membarrier, every lock stays a plain mutex. A child
 * of fork inherits both this and the registration. */
static atomic_bool torus_lock_can_revoke;


static int torus_membarrier(int command)
{
    return (int)syscall(SYS_membarrier, command, 0, 0);
}

static void *torus_lock_register(void *arg)
{
    if (torus_membarrier(MEMBARRIER_CMD_REGISTER_PRIVATE_EXPEDITED) == 0) {
        atomic_store(&torus_lock_can_revoke, true);
    }

    return NULL;
}

/* Registering sleeps for an RCU grace period, which nobody need wait for. */
static void torus_lock_register_in_background(void)
{
    pthread_t thread;

    if (torus_thread_create(&thread, torus_lock_register, NULL,
                            "torus-setup") == 0) {
        pthread_detach(thread);
    }
}

void torus_lock_init(torus_lock_t *lock)
{
    memset(lock, 0, sizeof(*lock));
    pthread_mutex_init(&lock->mutex, NULL);
}

void torus_lock_cleanup(torus_lock_t *lock)
{
    pthread_mutex_destroy(&lock->mutex);
}

/* With the mutex held: returns whether the favourite is out, and stays out. */
static bool torus_lock_revoke(torus_lock_t *lock)
{
    if (atomic_load_explicit(&lock->bias, memory_order_relaxed) != NULL) {
        atomic_store_explicit(&lock->bias, NULL, memory_order_relaxed);
        torus_membarrier(MEMBARRIER_CMD_PRIVATE_EXPEDITED);
    }

    /* Pairs with the store in torus_lock_release */
    return !atomic_load_explicit(&lock->inside, memory_order_acquire);
}

bool torus_lock_try(torus_lock_t *lock)
{
    if (atomic_load_explicit(&lock->inside, memory_order_relaxed) ||
        (atomic_load_explicit(&lock->waiters, memory_order_relaxed) > 0) ||
        (pthread_mutex_trylock(&lock->mutex) != 0)) {
        return false;
    }

    if (!torus_lock_revoke(lock)) {
        pthread_mutex_unlock(&lock->mutex);
        return false;
    }

    lock->by_mutex = true;
    lock->streak   = 0;
    return true;
}

void torus_lock_acquire_mutex(torus_lock_t *lock)
{
    void *self = __builtin_thread_pointer();

    if (pthread_mutex_trylock(&lock->mutex) != 0) {
        atomic_fetch_add_explicit(&lock->waiters, 1, memory_order_relaxed);
        pthread_mutex_lock(&lock->mutex);
        atomic_fetch_sub_explicit(&lock->waiters, 1, memory_order_relaxed);
    }

    while (!torus_lock_revoke(lock)) {
        sched_yield();
    }

    lock->by_mutex = true;
    lock->streak   = (lock->last == self) ? (lock->streak + 1) : 0;
    lock->last     = self;
}

void torus_lock_release_mutex(torus_lock_t *lock)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;

    if ((lock->streak >= TORUS_LOCK_STREAK) &&
        ((lock->favourite == NULL) || (lock->favourite == lock->last))) {
        pthread_once(&once, torus_lock_register_in_background);
        if (atomic_load(&torus_lock_can_revoke)) {
            lock->favourite = lock->last;
            atomic_store_explicit(&lock->bias, lock->last,
                                  memory_order_relaxed);
        }
    }

    lock->by_mutex = false;
    pthread_mutex_unlock(&lock->mutex);
}
