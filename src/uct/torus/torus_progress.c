/**
 * Copyright (c) 2027, the ucx-torus authors.
 * SPDX-License-Identifier: BSD-3-Clause
 */

#include "torus_ep.h"
#include "torus_op.h"
#include "torus_progress.h"

#include <sched.h>

/* Pieces sent to one peer at a time, so that receiving gets its turn. */
#define UCT_TORUS_PUMP_BUDGET 8

/* Idle polls before yielding in a crowd: more than a library makes in passing,
 * and far fewer than a switch of tasks costs. */
#define UCT_TORUS_CROWD_SPINS 8

/* Polls between operations are not idle, unless there are this many without an
 * event: the operations may be the gets of a spin on a peer's memory. */
#define UCT_TORUS_CROWD_OPERATIONS 512

/* A reply takes this many polls only if its sender needs our core. */
#define UCT_TORUS_AWAIT_SPINS 64


void uct_torus_receive_one_sided(uct_torus_peer_t *peer, torus_tag_t tag,
                                 void *payload)
{
    unsigned kind = torus_tag_kind(tag);
    size_t length = torus_tag_length(tag);
    int valid;

    if (ucs_unlikely(peer->gate & UCT_TORUS_PEER_ENDED)) {
        return;
    }

    valid = uct_torus_record_is_answer(kind)
                    ? uct_torus_op_on_answer(peer, kind, payload, length)
                    : uct_torus_target_execute(peer, kind, payload, length);
    if (ucs_unlikely(!valid)) {
        uct_torus_peer_abort(peer, "it sent a malformed record");
    }
}

static int uct_torus_peer_has_data(const uct_torus_peer_t *peer)
{
    return !(peer->gate & UCT_TORUS_PEER_ENDED) &&
           ((peer->reply_count > 0) || (peer->streaming != NULL));
}

int uct_torus_peer_pump(uct_torus_peer_t *peer)
{
    unsigned pieces;
    int sent;

    for (pieces = 0;
         (pieces < UCT_TORUS_PUMP_BUDGET) && uct_torus_peer_has_data(peer);
         ++pieces) {
        sent = (peer->reply_count > 0) && uct_torus_target_reply(peer);
        sent |= (peer->streaming != NULL) && uct_torus_op_stream(peer);
        if (!sent) {
            break;
        }
    }

    return pieces > 0;
}

unsigned uct_torus_iface_pump(uct_torus_iface_t *iface)
{
    uct_torus_peer_t *peer, *next;
    unsigned count = 0;

    ucs_list_for_each_safe(peer, next, &iface->active, active) {
        if (uct_torus_peer_pump(peer)) {
            ++count;
        } else if (!iface->device->peer_nudge(peer) &&
                   !uct_torus_peer_has_data(peer) &&
                   (peer->request_count == 0)) {
            torus_list_leave(&peer->active);
        }
    }

    return count;
}

int uct_torus_progress_backlog(uct_torus_iface_t *iface, unsigned *count_p)
{
    *count_p = uct_torus_backlog_deliver(iface, 0);
    if (iface->backlog_bytes == 0) {
        return 1;
    }

    /* Or the service thread would go on filling it */
    torus_service_polled(&iface->client);
    uct_torus_progress_end(iface, *count_p);
    return 0;
}

unsigned uct_torus_iface_do_chores(uct_torus_iface_t *iface)
{
    unsigned count = iface->async_ran;

    iface->async_ran = 0;
    if (iface->backlog_bytes > 0) {
        count += uct_torus_backlog_deliver(iface, 0);
    }

    count += uct_torus_ops_complete(iface);

    /* A failure is reported after all that came before it */
    if (ucs_unlikely(!ucs_list_is_empty(&iface->failed)) &&
        (iface->backlog_bytes == 0)) {
        count += uct_torus_eps_report(iface);
    }

    /* Taking turns, so that neither a long reply nor a flood starves the other
     */
    if (iface->client.polls & 1) {
        count += uct_torus_iface_pump(iface);
    }

    if (!ucs_list_is_empty(&iface->waiting)) {
        count += uct_torus_eps_dispatch(iface, 0);
    }

    if (!(iface->client.polls & 1)) {
        count += uct_torus_iface_pump(iface);
    }

    return count;
}

int uct_torus_iface_has_work(uct_torus_iface_t *iface)
{
    uct_torus_ep_t *ep;

    if ((iface->backlog_bytes > 0) || !ucs_queue_is_empty(&iface->done) ||
        !ucs_list_is_empty(&iface->failed) || iface->async_ran) {
        return 1;
    }

    ucs_list_for_each(ep, &iface->waiting, waiting) {
        if (uct_torus_ep_has_resources(ep)) {
            return 1;
        }
    }

    return 0;
}

void uct_torus_progress_give_way(uct_torus_iface_t *iface, unsigned count)
{
    /* Since any interface of any worker that this thread polls had work */
    static _Thread_local unsigned idle_polls, operations;
    uint64_t issued = iface->counters.tx_messages +
                      iface->counters.direct_bytes;
    bool operated = issued != iface->issued;
    bool yield    = false;

    iface->issued = issued;
    if (iface->poller != &idle_polls) {
        iface->poller_changed = iface->poller != NULL;
        iface->poller         = &idle_polls;
    }

    /* Threads that share a worker would spin on its lock, which we hold */
    if ((count > 0) || iface->poller_changed) {
        idle_polls = operations = 0;
    } else if (operated && (++operations < UCT_TORUS_CROWD_OPERATIONS)) {
        idle_polls = 0;
    } else if (++idle_polls >= UCT_TORUS_CROWD_SPINS) {
        idle_polls = operations = 0;
        yield                   = true;
    }

    uct_torus_iface_unlock(iface);
    if (yield) {
        sched_yield();
    }
}

void uct_torus_iface_await(uct_torus_iface_t *iface, const ucs_status_t *status)
{
    unsigned spins;

    iface->awaiting = 1;
    for (spins = 0; *status == UCS_INPROGRESS; ++spins) {
        torus_service_polled(&iface->client);
        iface->device->serve(iface, torus_clock_now());
        if (spins > UCT_TORUS_AWAIT_SPINS) {
            sched_yield();
        }
    }

    iface->awaiting = 0;
    uct_torus_iface_wake(iface);
}
