/**
 * Copyright (c) 2027, the ucx-torus authors.
 * SPDX-License-Identifier: BSD-3-Clause
 */

#ifndef UCT_TORUS_PROGRESS_H_
#define UCT_TORUS_PROGRESS_H_

/*
 * The parts of progress that both devices share. A device's progress function
 * is uct_torus_progress_begin, its poll, and uct_torus_progress_end.
 */

#include "torus_backlog.h"
#include "torus_target.h"

/* The rest of this file needs the interface's lock, unless it says otherwise.
 */

/* Sends a share of the peer's replies and streaming put; returns whether any.
 */
int uct_torus_peer_pump(uct_torus_peer_t *peer);

/* Pumps and nudges the active peers; returns how many had something sent. */
unsigned uct_torus_iface_pump(uct_torus_iface_t *iface);

/* Delivers some of the backlog. If that leaves any, ends the progress and
 * returns 0. */
int uct_torus_progress_backlog(uct_torus_iface_t *iface, unsigned *count_p);

/* What follows a poll for the application; returns the number of events. */
unsigned uct_torus_iface_do_chores(uct_torus_iface_t *iface);

/* Whether the application's progress would find something to do. */
int uct_torus_iface_has_work(uct_torus_iface_t *iface);

/* Serves the device, calling no user, until an operation's status is set. */
void uct_torus_iface_await(uct_torus_iface_t *iface,
                           const ucs_status_t *status);

/* In a crowd: unlocks, and lets a peer have the core after idle polls. */
void uct_torus_progress_give_way(uct_torus_iface_t *iface, unsigned count);

/* The part of uct_torus_receive for any record but an active message. */
void uct_torus_receive_one_sided(uct_torus_peer_t *peer, torus_tag_t tag,
                                 void *payload);

/* Hands a record from the device to whoever it is for. */
static UCS_F_ALWAYS_INLINE void
uct_torus_receive(uct_torus_iface_t *iface, uct_torus_peer_t *peer,
                  torus_tag_t tag, void *payload)
{
    ++iface->counters.rx_messages;
    iface->counters.rx_bytes += torus_tag_length(tag);
    if (ucs_unlikely(torus_tag_kind(tag) >= UCT_AM_ID_MAX)) {
        uct_torus_receive_one_sided(peer, tag, payload);
    } else if (ucs_likely(iface->in_place)) {
        uct_torus_invoke_am(iface, tag, payload, 0);
    } else {
        uct_torus_backlog_push(peer, tag, payload);
    }
}

/* Takes the lock, and returns 1 holding it with the backlog empty, so that new
 * messages keep order. Otherwise this progress is over: another thread is in
 * one, or the backlog has taken it up. */
static UCS_F_ALWAYS_INLINE int
uct_torus_progress_begin(uct_torus_iface_t *iface, unsigned *count_p)
{
    uct_torus_iface_lock(iface);
    if (ucs_unlikely(iface->progressing)) {
        uct_torus_iface_unlock(iface);
        return 0;
    }

    iface->progressing = 1;
    if (ucs_unlikely(iface->backlog_bytes > 0) &&
        !uct_torus_progress_backlog(iface, count_p)) {
        return 0;
    }

    iface->receiving = 1;
    iface->in_place  = !iface->aligned;
    return 1;
}

/* After the poll; returns the number of events. */
static UCS_F_ALWAYS_INLINE unsigned
uct_torus_progress_chores(uct_torus_iface_t *iface)
{
    iface->receiving = 0;
    iface->in_place  = 0;
    if (ucs_likely(ucs_list_is_empty(&iface->active) &&
                   ucs_queue_is_empty(&iface->done) &&
                   ucs_list_is_empty(&iface->waiting) &&
                   ucs_list_is_empty(&iface->failed) &&
                   (iface->backlog_bytes == 0) && !iface->async_ran)) {
        return 0;
    }

    return uct_torus_iface_do_chores(iface);
}

/* Releases the lock, and returns count. */
static UCS_F_ALWAYS_INLINE unsigned
uct_torus_progress_end(uct_torus_iface_t *iface, unsigned count)
{
    if (count > 0) {
        iface->armed = 0;
    }

    iface->progressing = 0;
    if (ucs_unlikely(iface->seat->crowd.crowded)) {
        uct_torus_progress_give_way(iface, count);
    } else {
        uct_torus_iface_unlock(iface);
    }

    return count;
}

#endif
