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

#include "post.h"
#include "ring.h"

#include <base/clock.h>
#include <base/list.h>
#include <base/peer_end.h>

/* How often torus_local_tend has peers and rings to look after. */
#define TORUS_LOCAL_PERIOD (200 * TORUS_MSEC)

/* Records from one ring in one poll: enough to amortize the poll, and few
 * enough that replies and other peers get their turn. */
#define TORUS_LOCAL_BATCH 32

typedef struct torus_local torus_local_t;
typedef struct torus_link torus_link_t;


/* The payload is writable, and valid during the call. */
typedef void (*torus_link_deliver_t)(torus_link_t *link, torus_tag_t tag,
                                     void *payload);


typedef struct {
    /* The link to that interface, made if need be; NULL if memory is short. */
    torus_link_t *(*lookup)(torus_local_t *local, uint64_t token,
                            uint64_t name);

    /* For the last records of a peer that has gone. */
    torus_link_deliver_t deliver;

    /* Called once, with link->end and link->consumed set. */
    void (*ended)(torus_link_t *link);
} torus_local_callbacks_t;


struct torus_link {
    torus_writer_t writer;
    torus_reader_t reader;
    unsigned batch;        /* Records to take in the next poll */
    uint64_t answer_start; /* The writer's position when a lone record last came
                            */
    torus_local_t *local;
    uint64_t token;
    uint64_t name;
    torus_end_t end;
    torus_end_t ending; /* Known, and not yet told to the owner */
    uint64_t consumed;  /* The writer's position that the peer reached */

    uint64_t quiet_head; /* The writer's position at the last period */
    uint64_t retry_due;  /* For a ring that could not be made or posted */
    unsigned quiet_periods;
    unsigned failed_opens;

    struct {
        uint64_t position; /* The reader must get this far */
        uint64_t movement; /* Both rings' positions at the last look */
        uint64_t due;
        uint64_t delay;
    } nudge;

    ucs_list_link_t reading; /* Has a ring to read */
    ucs_list_link_t writing; /* Has a ring to write */
    ucs_list_link_t known;   /* Has talked, or been checked, and not ended */
    ucs_list_link_t doubted; /* Is to be checked or ended at the next tending */
};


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

void torus_link_init(torus_link_t *link, torus_local_t *local, uint64_t token,
                     uint64_t name);

void torus_link_cleanup(torus_link_t *link);

/* Makes sure that the peer is alive, or else ends the link. */
void torus_link_check(torus_link_t *link);

/* Gives up on the peer. The link ends at the next tending. */
void torus_link_abort(torus_link_t *link);

/* Wakes the peer's service thread if it does not read what has been written
 * by the time of torus_link_urge, or send what we await. Call it repeatedly;
 * it returns whether there is still a reason to. */
bool torus_link_nudge(torus_link_t *link, bool awaiting, uint64_t now);

bool torus_link_find_room(torus_link_t *link, size_t length);

void torus_link_wake_reader(torus_link_t *link);

void torus_link_return_credit(torus_link_t *link);

static UCS_F_ALWAYS_INLINE void torus_link_urge(torus_link_t *link)
{
    link->nudge.position = link->writer.head;
}

/* Room for a payload, or NULL. Nothing is sent until the commit. */
static UCS_F_ALWAYS_INLINE void *torus_link_reserve(torus_link_t *link,
                                                    size_t length)
{
    if (ucs_unlikely(!torus_writer_has_room(&link->writer, length)) &&
        !torus_link_find_room(link, length)) {
        return NULL;
    }

    torus_ring_prefetch_next(link->writer.ring, link->writer.mask,
                             link->writer.head, length);
    return torus_writer_payload(&link->writer);
}

static UCS_F_ALWAYS_INLINE void torus_link_commit(torus_link_t *link,
                                                  torus_tag_t tag)
{
    torus_writer_commit(&link->writer, tag);
    if (ucs_unlikely(atomic_load_explicit(&link->writer.ring->reader_state,
                                          memory_order_relaxed) != 0)) {
        torus_link_wake_reader(link);
    }
}

/* A lone record is likely to be answered as the previous one was. The lines for
 * that answer can cross while the application is still making it. */
static UCS_F_ALWAYS_INLINE void torus_link_expect_answer(torus_link_t *link)
{
    torus_writer_expect(&link->writer, link->writer.head - link->answer_start);
    link->answer_start = link->writer.head;
}

static UCS_F_ALWAYS_INLINE unsigned
torus_link_poll(torus_link_t *link, torus_link_deliver_t deliver)
{
    torus_reader_t *reader = &link->reader;
    unsigned count         = 0;
    torus_tag_t tag;
    void *payload;

    payload = torus_reader_peek(reader, &tag);
    if (ucs_likely(payload == NULL)) {
        /* Looking past a lone message would wait for a second cache line */
        link->batch = 1;
        if (ucs_unlikely(reader->tail >= reader->credit_due)) {
            torus_link_return_credit(
                    link); /* For a jump that nothing followed */
        }

        return 0;
    }

    if (link->batch == 1) {
        torus_link_expect_answer(link);
        torus_reader_fetch(reader, tag);
    }

    do {
        torus_ring_prefetch_next(reader->ring, reader->mask, reader->tail,
                                 torus_tag_length(tag));
        deliver(link, tag, payload);
        torus_reader_advance(reader, tag);
        if (ucs_unlikely(reader->tail >= reader->credit_due)) {
            torus_link_return_credit(link);
        }
    } while ((++count < link->batch) &&
             ((payload = torus_reader_peek(reader, &tag)) != NULL));

    link->batch = TORUS_LOCAL_BATCH;
    atomic_store_explicit(&reader->ring->seen, reader->tail,
                          memory_order_relaxed);
    return count;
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
