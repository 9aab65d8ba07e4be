/**
 * Copyright (c) 2027, the ucx-torus authors.
 * SPDX-License-Identifier: BSD-3-Clause
 */

#ifndef TORUS_LINK_H_
#define TORUS_LINK_H_

/* One peer of a local.h interface: a ring each way, and what is known of its
 * life. */

#include "post.h"
#include "ring.h"

#include <base/clock.h>
#include <base/list.h>
#include <base/peer_end.h>

/* Records from one ring in one poll: enough to amortize the poll, and few
 * enough that replies and other peers get their turn. */
#define TORUS_LOCAL_BATCH 32

typedef struct torus_local torus_local_t;
typedef struct torus_link torus_link_t;


/* The payload is writable, and valid during the call. */
typedef void (*torus_link_deliver_t)(torus_link_t *link, torus_tag_t tag,
                                     void *payload);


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


/* For local.c */

/* Returns 0 or an errno, as torus_post_send does. */
int torus_link_post(torus_link_t *link, torus_letter_type_t type, int fd);

/* Takes over a ring that the peer posted. Returns 0 or an errno. */
int torus_link_accept(torus_link_t *link, int fd);

/* Notes that the peer has gone, unless something else is known already. */
void torus_link_doom(torus_link_t *link, torus_end_t end);

/* Delivers what a doomed link has left, and tells the owner. */
void torus_link_end(torus_link_t *link);

/* Once a period: retire a ring that has been quiet, and unmap one that the
 * writer retired. */
void torus_link_age_writer(torus_link_t *link);

void torus_link_age_reader(torus_link_t *link);


/* The fast path, and its slow parts */

bool torus_link_find_room(torus_link_t *link, size_t length);

void torus_link_wake_reader(torus_link_t *link);

void torus_link_return_credit(torus_link_t *link);

/* Whether the peer may rely on its state. */
static inline bool torus_link_is_in_use(const torus_link_t *link)
{
    return torus_list_is_linked(&link->known);
}

/* Grows with each record that is written. */
static UCS_F_ALWAYS_INLINE uint64_t
torus_link_position(const torus_link_t *link)
{
    return link->writer.head;
}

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
            /* For a jump that nothing followed */
            torus_link_return_credit(link);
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

#endif
