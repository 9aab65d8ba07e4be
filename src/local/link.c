/**
 * Copyright (c) 2027, the ucx-torus authors.
 * SPDX-License-Identifier: BSD-3-Clause
 */

#include "local.h"
#include "machine.h"

#include <ucs/debug/log.h>
#include <ucs/sys/math.h>

#include <errno.h>
#include <string.h>
#include <unistd.h>

/* Making a ring again takes under 0.01% of this much quiet. */
#define TORUS_LINK_QUIET_PERIODS (2 * TORUS_SEC / TORUS_LOCAL_PERIOD)

/* Running out of descriptors or memory may pass; after 5 s it has not. */
#define TORUS_LINK_RETRY_DELAY TORUS_MSEC
#define TORUS_LINK_MAX_RETRIES 5000

/* A peer that polls answers well within the first; waking a thread costs
 * about as much. The last keeps a stopped peer from costing anything. */
#define TORUS_NUDGE_FIRST_DELAY (20 * TORUS_USEC)
#define TORUS_NUDGE_LAST_DELAY  (10 * TORUS_MSEC)


void torus_link_init(torus_link_t *link, torus_local_t *local, uint64_t token,
                     uint64_t name)
{
    memset(link, 0, sizeof(*link));
    link->local = local;
    link->token = token;
    link->name  = name;
}

static void torus_link_close_writer(torus_link_t *link)
{
    torus_writer_close(&link->writer);
    torus_list_leave(&link->writing);
}

static void torus_link_close_reader(torus_link_t *link)
{
    torus_reader_close(&link->reader);
    torus_list_leave(&link->reading);
}

void torus_link_cleanup(torus_link_t *link)
{
    torus_link_close_writer(link);
    torus_link_close_reader(link);
    torus_list_leave(&link->known);
    torus_list_leave(&link->doubted);
}

int torus_link_post(torus_link_t *link, torus_letter_type_t type, int fd)
{
    torus_letter_t letter = {.token        = link->token,
                             .source_token = link->local->token,
                             .source_name  = link->local->name,
                             .type         = type};

    return torus_post_send(link->name, &letter, fd);
}

void torus_link_check(torus_link_t *link)
{
    if (link->end == TORUS_END_NONE) {
        torus_list_join(&link->local->doubted, &link->doubted);
    }
}

void torus_link_doom(torus_link_t *link, torus_end_t end)
{
    /* A goodbye explains why its sender has vanished */
    if ((link->ending == TORUS_END_NONE) || (link->ending == TORUS_END_DIED)) {
        link->ending = end;
    }

    torus_link_check(link);
}

void torus_link_abort(torus_link_t *link)
{
    torus_link_doom(link, TORUS_END_ABORTED);
}

void torus_link_end(torus_link_t *link)
{
    const torus_local_callbacks_t *callbacks = link->local->callbacks;

    while ((link->ending != TORUS_END_ABORTED) && (link->reader.ring != NULL) &&
           (torus_link_poll(link, callbacks->deliver) > 0)) {
    }

    if (link->ending == TORUS_END_ABORTED) {
        torus_link_post(link, TORUS_LETTER_REJECT, -1);
    }

    link->end      = link->ending;
    link->consumed = torus_writer_seen(&link->writer);
    torus_link_cleanup(link);
    callbacks->ended(link);
}

static int torus_link_make_ring(torus_link_t *link)
{
    size_t size = link->local->ring_size;
    int fd, error;

    fd = torus_writer_open(&link->writer,
                           (size != 0) ? size : torus_machine_ring_size());
    if (fd < 0) {
        return errno;
    }

    error = torus_link_post(link, TORUS_LETTER_RING, fd);
    close(fd);
    if (error != 0) {
        torus_writer_close(&link->writer);
    }

    return error;
}

static bool torus_link_open_writer(torus_link_t *link)
{
    torus_local_t *local = link->local;
    uint64_t now         = torus_clock_now();
    int error;

    if ((link->ending != TORUS_END_NONE) || (now < link->retry_due)) {
        return false;
    }

    error = torus_link_make_ring(link);
    if (error == 0) {
        link->failed_opens  = 0;
        link->quiet_periods = 0;
        torus_list_join(&local->writing, &link->writing);
        torus_list_join(&local->known, &link->known);
        return true;
    }

    link->retry_due = now + TORUS_LINK_RETRY_DELAY;
    if (error == ECONNREFUSED) {
        torus_link_doom(link, TORUS_END_DIED);
    } else if ((error != EAGAIN) &&
               (++link->failed_opens >= TORUS_LINK_MAX_RETRIES)) {
        ucs_error("torus: cannot make a shared-memory ring: %s",
                  strerror(error));
        torus_link_abort(link);
    }

    return false;
}

bool torus_link_find_room(torus_link_t *link, size_t length)
{
    return ((link->writer.ring != NULL) || torus_link_open_writer(link)) &&
           torus_writer_find_room(&link->writer, torus_ring_span(length));
}

int torus_link_accept(torus_link_t *link, int fd)
{
    torus_local_t *local = link->local;
    int error;

    /* Any ring that this replaces was empty when its writer retired it */
    error = torus_reader_open(&link->reader, fd);
    if (error != 0) {
        return error;
    }

    torus_machine_place_near(link->reader.ring,
                             sizeof(torus_ring_t) + link->reader.mask + 1);
    link->batch = TORUS_LOCAL_BATCH;
    torus_list_join(&local->reading, &link->reading);
    torus_list_join(&local->known, &link->known);
    return 0;
}

void torus_link_wake_reader(torus_link_t *link)
{
    atomic_uint *state = &link->writer.ring->reader_state;

    /* Pairs with the fence in torus_local_arm: either the reader sees our
     * record before it sleeps, or we see that it is armed */
    atomic_thread_fence(memory_order_seq_cst);
    if ((atomic_load_explicit(state, memory_order_relaxed) &
         TORUS_RING_ARMED) &&
        (atomic_fetch_and(state, ~TORUS_RING_ARMED) & TORUS_RING_ARMED)) {
        torus_post_ring_bell(&link->local->post, link->name,
                             TORUS_BELL_APPLICATION);
    }
}

void torus_link_return_credit(torus_link_t *link)
{
    torus_ring_t *ring = link->reader.ring;

    link->reader.credit_due = link->reader.tail + TORUS_RING_CREDIT;

    /* The writer may reuse the room only after we have read it. Being
     * sequentially consistent, this and the load also pair with the fence in
     * torus_local_arm: either it sees the room, or we see that it sleeps. */
    atomic_store(&ring->credit, link->reader.tail);
    if (atomic_load(&ring->writer_sleeps) &&
        atomic_exchange(&ring->writer_sleeps, false)) {
        torus_post_ring_bell(&link->local->post, link->name,
                             TORUS_BELL_APPLICATION);
    }
}

bool torus_link_nudge(torus_link_t *link, bool awaiting, uint64_t now)
{
    uint64_t seen, movement;

    if (now < link->nudge.due) {
        return true;
    }

    seen = torus_writer_seen(&link->writer);
    if (!awaiting && (seen >= link->nudge.position)) {
        link->nudge.delay = 0;
        return false;
    }

    movement = seen + link->reader.tail;
    if ((link->nudge.delay == 0) || (movement != link->nudge.movement)) {
        link->nudge.delay = TORUS_NUDGE_FIRST_DELAY;
    } else {
        torus_post_ring_bell(&link->local->post, link->name,
                             TORUS_BELL_SERVICE);
        link->nudge.delay = ucs_min(4 * link->nudge.delay,
                                    TORUS_NUDGE_LAST_DELAY);
    }

    link->nudge.movement = movement;
    link->nudge.due      = now + link->nudge.delay;
    return true;
}

void torus_link_age_writer(torus_link_t *link)
{
    torus_writer_t *writer = &link->writer;

    if (writer->head != link->quiet_head) {
        link->quiet_head    = writer->head;
        link->quiet_periods = 0;
    } else if ((++link->quiet_periods >= TORUS_LINK_QUIET_PERIODS) &&
               (torus_writer_seen(writer) == writer->head)) {
        atomic_store(&writer->ring->retired, true);
        torus_link_close_writer(link);
    }
}

void torus_link_age_reader(torus_link_t *link)
{
    torus_ring_t *ring = link->reader.ring;
    if (atomic_load(&ring->retired)) {
        torus_link_close_reader(link);
        return;
    }

    /* A poll that found only a jump has not said so */
    atomic_store_explicit(&ring->seen, link->reader.tail, memory_order_relaxed);
}
