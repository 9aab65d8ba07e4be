/**
 * Copyright (c) 2027, the ucx-torus authors.
 * SPDX-License-Identifier: BSD-3-Clause
 */

#ifndef TORUS_LOCAL_H_
#define TORUS_LOCAL_H_

/*
 * Records between the interfaces of one node. A link has a ring each way only
 * while there is traffic that way: the writer makes one when it first sends,
 * posts it to the reader, and retires it after a quiet second or two. So a
 * quiet peer costs only its link, and no polling.
 *
 * The owner serializes all calls. Callbacks come only from torus_local_poll
 * and torus_local_tend, and may write to, check or abort any link.
 */

#include "link.h"

/* How often torus_local_tend has peers and rings to look after. */
#define TORUS_LOCAL_PERIOD (200 * TORUS_MSEC)


typedef struct {
    /* The link to that interface, made if need be; NULL if memory is short. */
    torus_link_t *(*lookup)(torus_local_t *local, uint64_t token,
                            uint64_t name);

    /* For the last records of a peer that has gone. */
    torus_link_deliver_t deliver;

    /* Called once, with link->end and link->consumed set. */
    void (*ended)(torus_link_t *link);
} torus_local_callbacks_t;


struct torus_local {
    ucs_list_link_t reading;
    ucs_list_link_t writing;
    ucs_list_link_t known;
    ucs_list_link_t doubted;
    const torus_local_callbacks_t *callbacks;
    uint64_t token; /* Secret */
    uint64_t name;  /* Of the sockets, which anyone can list */
    size_t ring_size;
    uint64_t period_due;
    bool dozing; /* Armed since torus_local_stay_awake */
    torus_post_t post;
};


/* A ring_size of 0 suits the machine. Returns 0 or an errno. */
int torus_local_init(torus_local_t *local,
                     const torus_local_callbacks_t *callbacks, uint64_t token,
                     uint64_t name, size_t ring_size);

/* Says goodbye to every peer, and stops answering. */
void torus_local_leave(torus_local_t *local);

/* After all its links. */
void torus_local_cleanup(torus_local_t *local);

/* The slow work: letters, dead peers and quiet rings. Call it when
 * post.epoll_fd is readable, when a link is doubted, and by the time that it
 * returns. */
uint64_t torus_local_tend(torus_local_t *local, uint64_t now);

bool torus_local_has_records(torus_local_t *local);

/* Has writers ring the bell for their next record, and readers for room in a
 * full ring. Returns false if a record is waiting. If it sets *recheck_p, a
 * writer may not have noticed in time: poll once more within a millisecond. */
bool torus_local_arm(torus_local_t *local, bool *recheck_p);

/* Spares writers their fence if there has been no arming since the last call.
 */
void torus_local_stay_awake(torus_local_t *local);

/* Whether torus_local_tend has a link to check or to end. */
static UCS_F_ALWAYS_INLINE bool torus_local_has_doubts(torus_local_t *local)
{
    return !ucs_list_is_empty(&local->doubted);
}

/* Returns the number of records delivered. */
static UCS_F_ALWAYS_INLINE unsigned
torus_local_poll(torus_local_t *local, torus_link_deliver_t deliver)
{
    unsigned count = 0;
    torus_link_t *link;

    ucs_list_for_each(link, &local->reading, reading) {
        count += torus_link_poll(link, deliver);
    }

    return count;
}

#endif
