/**
 * Copyright (c) 2027, the ucx-torus authors.
 * SPDX-License-Identifier: BSD-3-Clause
 */

/* Fences and flushes. */

#include "torus_ep.h"
#include "torus_op.h"


void uct_torus_peer_fence(uct_torus_peer_t *peer)
{
    /* Records are executed in order, but a get's data is read as it is sent,
     * and mapped memory is reached without a record */
    if (peer->get_count > 0) {
        peer->gate |= UCT_TORUS_PEER_FENCE_ALL;
    }

    if (peer->iface->is_local &&
        ((peer->request_count > 0) || torus_list_is_linked(&peer->dirty))) {
        peer->gate |= UCT_TORUS_PEER_FENCE_MAPPED;
    }
}

ucs_status_t uct_torus_ep_fence(uct_ep_h tl_ep, unsigned flags)
{
    uct_torus_iface_t *iface = uct_torus_iface(tl_ep->iface);
    uct_torus_ep_t *ep       = uct_torus_ep(tl_ep);

    uct_torus_iface_lock(iface);
    uct_torus_peer_fence(ep->peer);
    uct_torus_ep_pending_fence(ep);
    uct_torus_iface_unlock(iface);

    /* Accesses to mapped memory before the fence precede those after it */
    atomic_thread_fence(memory_order_acq_rel);
    UCT_TL_EP_STAT_FENCE(&ep->super);
    return UCS_OK;
}

ucs_status_t uct_torus_iface_fence(uct_iface_h tl_iface, unsigned flags)
{
    uct_torus_iface_t *iface = uct_torus_iface(tl_iface);
    uct_torus_peer_t *peer;
    uct_torus_ep_t *ep;

    uct_torus_iface_lock(iface);
    ucs_list_for_each(ep, &iface->waiting, waiting) {
        uct_torus_ep_pending_fence(ep);
    }

    /* A peer is active for as long as it has requests */
    ucs_list_for_each(peer, &iface->active, active) {
        uct_torus_peer_fence(peer);
    }

    if (iface->is_local) {
        ucs_list_for_each(peer, &iface->dirty, dirty) {
            uct_torus_peer_fence(peer);
        }
    }
    uct_torus_iface_unlock(iface);

    /* As in uct_torus_ep_fence */
    atomic_thread_fence(memory_order_acq_rel);
    UCT_TL_IFACE_STAT_FENCE(&iface->super);
    return UCS_OK;
}

static UCS_F_ALWAYS_INLINE int uct_torus_ep_is_settled(const uct_torus_ep_t *ep)
{
    return (ep->op_count == 0) && (ep->peer->request_count == 0) &&
           !torus_list_is_linked(&ep->peer->dirty);
}

static UCS_F_NOINLINE ucs_status_t
uct_torus_ep_start_flush(uct_torus_ep_t *ep, uct_completion_t *comp)
{
    ucs_status_t status = uct_torus_ep_check_turn(ep);

    if ((status != UCS_OK) || uct_torus_ep_is_settled(ep)) {
        return status;
    }

    status = uct_torus_op_flush(ep->peer, ep, comp);
    return (status == UCS_ERR_NO_RESOURCE) ? uct_torus_ep_refuse(ep) : status;
}

ucs_status_t uct_torus_ep_flush(uct_ep_h tl_ep, unsigned flags,
                                uct_completion_t *comp)
{
    uct_torus_iface_t *iface = uct_torus_iface(tl_ep->iface);
    uct_torus_ep_t *ep       = uct_torus_ep(tl_ep);
    ucs_status_t status      = UCS_OK;

    uct_torus_iface_lock(iface);
    if (ucs_unlikely(flags & UCT_FLUSH_FLAG_CANCEL)) {
        uct_torus_ep_cancel(ep);
    } else if ((ep->gate != 0) || !uct_torus_ep_is_settled(ep)) {
        status = uct_torus_ep_start_flush(ep, comp);
    }
    uct_torus_iface_unlock(iface);

    if (status == UCS_OK) {
        /* Puts to mapped memory are visible before whatever we write next */
        atomic_thread_fence(memory_order_release);
        UCT_TL_EP_STAT_FLUSH(&ep->super);
    } else if (status == UCS_INPROGRESS) {
        UCT_TL_EP_STAT_FLUSH_WAIT(&ep->super);
    }

    return status;
}

ucs_status_t uct_torus_iface_flush(uct_iface_h tl_iface, unsigned flags,
                                   uct_completion_t *comp)
{
    uct_torus_iface_t *iface = uct_torus_iface(tl_iface);
    uct_torus_peer_t *peer, *next;
    int busy;

    if (comp != NULL) {
        return UCS_ERR_UNSUPPORTED;
    }

    uct_torus_iface_lock(iface);
    ucs_list_for_each_safe(peer, next, &iface->dirty, dirty) {
        uct_torus_op_flush(peer, NULL, NULL);
    }

    /* UCP takes a flushed interface to have no pending requests either, and to
     * have reported what went wrong */
    busy = (iface->op_count > 0) || !ucs_list_is_empty(&iface->dirty) ||
           !ucs_list_is_empty(&iface->waiting) ||
           (iface->dispatching != NULL) || !ucs_list_is_empty(&iface->failed);
    uct_torus_iface_unlock(iface);

    if (busy) {
        UCT_TL_IFACE_STAT_FLUSH_WAIT(&iface->super);
        return UCS_INPROGRESS;
    }

    /* As in uct_torus_ep_flush */
    atomic_thread_fence(memory_order_release);
    UCT_TL_IFACE_STAT_FLUSH(&iface->super);
    return UCS_OK;
}
