/**
 * Copyright (c) 2027, the ucx-torus authors.
 * SPDX-License-Identifier: BSD-3-Clause
 */

#include "local.h"

#include <errno.h>
#include <string.h>

/* Peers checked in one period, at 2 us each: a death among 256 is found within
 * a second. */
#define TORUS_LOCAL_CHECKS 64

/* For letters that could not be read for want of descriptors or memory. */
#define TORUS_LOCAL_RETRY_DELAY (10 * TORUS_MSEC)


int torus_local_init(torus_local_t *local,
                     const torus_local_callbacks_t *callbacks, uint64_t token,
                     uint64_t name, size_t ring_size)
{
    memset(local, 0, sizeof(*local));
    ucs_list_head_init(&local->reading);
    ucs_list_head_init(&local->writing);
    ucs_list_head_init(&local->known);
    ucs_list_head_init(&local->doubted);
    local->callbacks = callbacks;
    local->token     = token;
    local->name      = name;
    local->ring_size = ring_size;
    return torus_post_open(&local->post, name);
}

void torus_local_cleanup(torus_local_t *local)
{
    torus_post_close(&local->post);
}

/* Our name is alive, so its sender would wait for ever for the ring to be read.
 * The answer bears the token that it used, and so does not give ours away. */
static void torus_local_return_letter(const torus_letter_t *letter)
{
    torus_letter_t answer = {.token        = letter->source_token,
                             .source_token = letter->token,
                             .type         = TORUS_LETTER_REJECT};

    if (letter->type == TORUS_LETTER_RING) {
        torus_post_send(letter->source_name, &answer, -1);
    }
}

static bool torus_local_read_letter(void *arg, const torus_letter_t *letter,
                                    int fd)
{
    torus_local_t *local = arg;
    torus_link_t *link;
    int error;

    if (letter->token != local->token) {
        torus_local_return_letter(letter);
        return true;
    }

    link = local->callbacks->lookup(local, letter->source_token,
                                    letter->source_name);
    if ((link == NULL) || (link->end != TORUS_END_NONE)) {
        return link != NULL;
    }

    switch (letter->type) {
    case TORUS_LETTER_RING:
        error = torus_link_accept(link, fd);
        if ((error != 0) && (error != ENOMEM)) {
            torus_link_abort(link);
        }
        return error != ENOMEM;
    case TORUS_LETTER_GOODBYE:
        torus_link_doom(link, TORUS_END_LEFT);
        return true;
    default:
        torus_link_doom(link, TORUS_END_REJECTED);
        return true;
    }
}

void torus_local_leave(torus_local_t *local)
{
    torus_link_t *link;

    /* Those whose first ring is still in the post are owed a goodbye too */
    torus_post_collect(&local->post, torus_local_read_letter, local);
    ucs_list_for_each(link, &local->known, known) {
        if ((link->ending == TORUS_END_NONE) && (link->token != local->token)) {
            torus_link_post(link, TORUS_LETTER_GOODBYE, -1);
        }
    }

    torus_post_close(&local->post);
}

static void torus_local_age(torus_local_t *local)
{
    torus_link_t *link, *next;
    unsigned i;

    ucs_list_for_each_safe(link, next, &local->writing, writing) {
        torus_link_age_writer(link);
    }

    ucs_list_for_each_safe(link, next, &local->reading, reading) {
        torus_link_age_reader(link);
    }

    /* In turn, since the owner may be waiting for any of them */
    for (i = 0; (i < TORUS_LOCAL_CHECKS) && !ucs_list_is_empty(&local->known);
         ++i) {
        link = torus_list_pop(&local->known, torus_link_t, known);
        torus_list_join(&local->known, &link->known);
        torus_link_check(link);
    }
}

uint64_t torus_local_tend(torus_local_t *local, uint64_t now)
{
    ucs_list_link_t doubted;
    torus_link_t *link, *next;

    if (now >= local->period_due) {
        /* A little early, so that a caller with this period never skips one */
        local->period_due = now + (TORUS_LOCAL_PERIOD * 9 / 10);
        torus_local_age(local);
    }

    ucs_list_for_each_safe(link, next, &local->doubted, doubted) {
        if (link->ending != TORUS_END_NONE) {
            continue;
        }

        if (torus_post_is_vacant(link->name)) {
            link->ending = TORUS_END_DIED;
        } else {
            torus_list_leave(&link->doubted);
        }
    }

    /* Only now: whatever a vanished peer posted, it posted before that */
    if (!torus_post_collect(&local->post, torus_local_read_letter, local)) {
        return now + TORUS_LOCAL_RETRY_DELAY;
    }

    /* Links that the callbacks doubt must wait for the next collection */
    torus_list_take(&doubted, &local->doubted);
    while ((link = torus_list_pop(&doubted, torus_link_t, doubted)) != NULL) {
        torus_link_end(link);
    }

    return ucs_list_is_empty(&local->known) ? TORUS_NEVER : local->period_due;
}

void torus_local_stay_awake(torus_local_t *local)
{
    torus_link_t *link;
    unsigned state;

    if (local->dozing) {
        local->dozing = false;
        return;
    }

    ucs_list_for_each(link, &local->reading, reading) {
        state = atomic_load_explicit(&link->reader.ring->reader_state,
                                     memory_order_relaxed);
        if (state == TORUS_RING_DOZES) {
            atomic_store_explicit(&link->reader.ring->reader_state, 0,
                                  memory_order_relaxed);
        }
    }
}

bool torus_local_has_records(torus_local_t *local)
{
    torus_link_t *link;
    torus_tag_t tag;

    ucs_list_for_each(link, &local->reading, reading) {
        if (torus_reader_peek(&link->reader, &tag) != NULL) {
            return true;
        }
    }

    return false;
}

bool torus_local_arm(torus_local_t *local, bool *recheck_p)
{
    torus_link_t *link;

    local->dozing = true;
    ucs_list_for_each(link, &local->reading, reading) {
        *recheck_p |= !atomic_exchange(&link->reader.ring->reader_state,
                                       TORUS_RING_DOZES | TORUS_RING_ARMED);
    }

    ucs_list_for_each(link, &local->writing, writing) {
        if (link->writer.full) {
            atomic_store(&link->writer.ring->writer_sleeps, true);
        }
    }

    /* Peers must see that we sleep before we look for records or room. Pairs
     * with torus_link_wake_reader and torus_link_return_credit. */
    atomic_thread_fence(memory_order_seq_cst);
    return !torus_local_has_records(local);
}
