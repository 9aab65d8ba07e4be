/**
 * Copyright (c) 2027, the ucx-torus authors.
 * SPDX-License-Identifier: BSD-3-Clause
 */

#ifndef TORUS_SERVICE_H_
#define TORUS_SERVICE_H_

/*
 * The service thread: one for the process, running while it has clients. It
 * progresses an interface whose application has stopped doing so.
 *
 * While the application polls, the thread only looks in once a period and asks
 * for attention, which is how the application learns that time has passed
 * without reading a clock. After a period with no poll it takes the lock and
 * serves, then sleeps on the client's descriptor until the application is back.
 */

#include "clock.h"
#include "list.h"
#include "lock.h"

/* How many short periods follow a call to torus_service_hurry. Waking the
 * thread costs about as much as two of them. */
#define TORUS_SERVICE_HURRY_TICKS 8

/* What serve returns if the application is inside, though the lock is free. */
#define TORUS_SERVICE_BUSY (TORUS_NEVER - 1)

typedef struct torus_client torus_client_t;


typedef struct {
    /* Called with the lock held. Returns when to call again unless the
     * descriptor turns readable first, or TORUS_NEVER. */
    uint64_t (*serve)(torus_client_t *client, uint64_t now);

    /* Called in the child of a fork, which must not keep the parent's peers
     * believing that it is alive. */
    void (*disown)(torus_client_t *client);

    /* Called at exit, with the lock held, if the client is still there. */
    void (*abandon)(torus_client_t *client);
} torus_client_ops_t;


struct torus_client {
    torus_lock_t lock;
    atomic_uint polls;
    atomic_uint hurry; /* Short periods still to come */
    atomic_bool attention;
    atomic_bool roused;
    bool asleep; /* The thread is not looking in; under the lock */

    /* Set before torus_service_add */
    const torus_client_ops_t *ops;
    uint64_t period;
    int fd;
    bool fd_is_rare; /* Watch it even while the application polls */
    bool has_timer;  /* It cannot wait for the descriptor to be first served */

    /* The thread's own */
    ucs_list_link_t list;
    uint64_t due;
    unsigned seen_polls;
    int poll_index;
    bool watching;
};


/* Returns 0 or an errno. */
int torus_service_add(torus_client_t *client);

/* Without the client's lock. On return the thread has let go of the client. */
void torus_service_remove(torus_client_t *client);

/* The rest are called with the client's lock held. */

void torus_service_rouse(torus_client_t *client);

/* Acknowledges a request for attention. */
void torus_service_attend(torus_client_t *client);

/* Notes a poll by the application, and returns how many there have been. */
static UCS_F_ALWAYS_INLINE unsigned torus_service_polled(torus_client_t *client)
{
    unsigned polls = atomic_load_explicit(&client->polls, memory_order_relaxed);

    atomic_store_explicit(&client->polls, polls + 1, memory_order_relaxed);
    return polls + 1;
}

static UCS_F_ALWAYS_INLINE bool
torus_service_wants_attention(torus_client_t *client)
{
    return atomic_load_explicit(&client->attention, memory_order_relaxed);
}

static inline void torus_service_ask_attention(torus_client_t *client)
{
    atomic_store_explicit(&client->attention, true, memory_order_relaxed);
}

/* There is work that must be done in about two periods. */
static UCS_F_ALWAYS_INLINE void torus_service_expect(torus_client_t *client)
{
    if (ucs_unlikely(client->asleep)) {
        torus_service_rouse(client);
    }
}

/* There is work that must be done within a millisecond. */
static UCS_F_ALWAYS_INLINE void torus_service_hurry(torus_client_t *client)
{
    unsigned left = atomic_load_explicit(&client->hurry, memory_order_relaxed);

    atomic_store_explicit(&client->hurry, TORUS_SERVICE_HURRY_TICKS,
                          memory_order_relaxed);
    if (ucs_unlikely(left == 0)) {
        torus_service_rouse(client);
    }
}

#endif
