/**
 * Copyright (c) 2027, the ucx-torus authors.
 * SPDX-License-Identifier: BSD-3-Clause
 */

#include "torus_ep.h"
#include "torus_op.h"

/* Requests run in one progress, so that receiving gets its turn. */
#define UCT_TORUS_PENDING_BUDGET 64


/* In a request's private bytes. */
typedef struct {
    ucs_queue_elem_t queue;
    bool is_async;
    bool fence_follows;
} uct_torus_pending_t;

static_assert(sizeof(uct_torus_pending_t) <= UCT_PENDING_REQ_PRIV_LEN,
              "it must fit a request");


static uct_torus_pending_t *uct_torus_pending(uct_pending_req_t *req)
{
    return (uct_torus_pending_t *)req->priv;
}

int uct_torus_ep_pending_is_async(uct_torus_ep_t *ep)
{
    return !ucs_queue_is_empty(&ep->pending) &&
           ucs_queue_head_elem_non_empty(&ep->pending, uct_torus_pending_t,
                                         queue)
                   ->is_async;
}

int uct_torus_ep_is_dispatching(const uct_torus_ep_t *ep)
{
    const uct_torus_iface_t *iface = ep->peer->iface;

    return (iface->dispatching == ep) &&
           pthread_equal(iface->dispatcher, pthread_self());
}

void uct_torus_ep_pending_fence(uct_torus_ep_t *ep)
{
    /* A request's own fence comes before those that wait behind it */
    if (!ucs_queue_is_empty(&ep->pending) && !uct_torus_ep_is_dispatching(ep)) {
        ucs_queue_tail_elem_non_empty(&ep->pending, uct_torus_pending_t, queue)
                ->fence_follows = true;
    }
}

int uct_torus_ep_has_resources(uct_torus_ep_t *ep)
{
    uct_torus_peer_t *peer   = ep->peer;
    uct_torus_iface_t *iface = peer->iface;

    if (ep->gate & UCT_TORUS_EP_FAILED) {
        return 0;
    }

    /* Only trying tells: a flush succeeds, and a send fails the endpoint */
    if (peer->end != TORUS_END_NONE) {
        return 1;
    }

    return !(peer->gate & ~UCT_TORUS_PEER_FENCE_MAPPED) &&
           uct_torus_ops_have_room(peer) &&
           (uct_torus_peer_reserve(iface, peer,
                                   sizeof(uct_torus_access_t) +
                                           iface->seg_size) != NULL);
}

/* Whether to send the caller back to try again. Not if it was refused since
 * the last progress, whatever the reason, for it would only spin. */
static int uct_torus_ep_is_ready(uct_torus_ep_t *ep)
{
    return (ep->gate & UCT_TORUS_EP_REPORTED) ||
           (!(ep->gate & UCT_TORUS_EP_PENDING) &&
            (ep->refused_at != ep->peer->iface->client.polls) &&
            uct_torus_ep_has_resources(ep));
}

ucs_status_t uct_torus_ep_pending_add(uct_ep_h tl_ep, uct_pending_req_t *req,
                                      unsigned flags)
{
    uct_torus_iface_t *iface = uct_torus_iface(tl_ep->iface);
    uct_torus_ep_t *ep       = uct_torus_ep(tl_ep);
    ucs_status_t status      = UCS_ERR_BUSY;

    uct_torus_iface_lock(iface);
    if (!uct_torus_ep_is_ready(ep)) {
        *uct_torus_pending(req) = (uct_torus_pending_t){
                .is_async = flags & UCT_CB_FLAG_ASYNC};
        ucs_queue_push(&ep->pending, &uct_torus_pending(req)->queue);
        ep->gate |= UCT_TORUS_EP_PENDING;
        torus_list_join(&iface->waiting, &ep->waiting);
        uct_torus_iface_wake(iface);
        if (flags & UCT_CB_FLAG_ASYNC) {
            torus_service_hurry(&iface->client);
        }

        UCT_TL_EP_STAT_PEND(&ep->super);
        status = UCS_OK;
    }
    uct_torus_iface_unlock(iface);

    return status;
}

static uct_pending_req_t *uct_torus_pending_pull(ucs_queue_head_t *queue)
{
    return ucs_container_of(ucs_queue_pull_non_empty(queue), uct_pending_req_t,
                            priv);
}

static void uct_torus_ep_end_pending(uct_torus_ep_t *ep)
{
    ep->gate &= ~UCT_TORUS_EP_PENDING;
    torus_list_leave(&ep->waiting);
}

void uct_torus_ep_pending_purge(uct_ep_h tl_ep,
                                uct_pending_purge_callback_t callback,
                                void *arg)
{
    uct_torus_iface_t *iface = uct_torus_iface(tl_ep->iface);
    uct_torus_ep_t *ep       = uct_torus_ep(tl_ep);
    uct_pending_req_t *req;
    ucs_queue_head_t purged;

    ucs_queue_head_init(&purged);
    uct_torus_iface_lock(iface);
    ucs_queue_splice(&purged, &ep->pending);
    uct_torus_ep_end_pending(ep);
    uct_torus_iface_unlock(iface);

    while (!ucs_queue_is_empty(&purged)) {
        req = uct_torus_pending_pull(&purged);
        if (callback != NULL) {
            callback(req, arg);
        } else {
            ucs_warn("ep=%p canceling user pending request %p", ep, req);
        }
    }
}

/* Runs the endpoint's first request, and lists it where it belongs next.
 * Returns whether the request made progress. */
static int uct_torus_ep_dispatch(uct_torus_iface_t *iface, uct_torus_ep_t *ep,
                                 ucs_list_link_t *stalled)
{
    uct_pending_req_t *req = uct_torus_pending_pull(&ep->pending);
    bool fence_follows     = uct_torus_pending(req)->fence_follows;
    ucs_status_t status;

    iface->dispatching = ep;
    iface->dispatcher  = pthread_self();
    uct_torus_iface_unlock(iface);
    status = req->func(req);
    uct_torus_iface_lock(iface);
    if (iface->dispatching == NULL) {
        return 1; /* The callback destroyed the endpoint */
    }

    iface->dispatching = NULL;
    if (status != UCS_OK) {
        ucs_queue_push_head(&ep->pending, &uct_torus_pending(req)->queue);
        ep->gate |= UCT_TORUS_EP_PENDING;
    } else if (fence_follows) {
        uct_torus_peer_fence(ep->peer);
    }

    torus_list_leave(&ep->waiting);
    if (ucs_queue_is_empty(&ep->pending)) {
        uct_torus_ep_end_pending(ep);
    } else {
        torus_list_join(UCS_STATUS_IS_ERR(status) ? stalled : &iface->waiting,
                        &ep->waiting);
    }

    return !UCS_STATUS_IS_ERR(status);
}

unsigned uct_torus_eps_dispatch(uct_torus_iface_t *iface, int only_async)
{
    unsigned count = 0;
    ucs_list_link_t stalled;
    uct_torus_ep_t *ep;

    ucs_list_head_init(&stalled);
    while ((count < UCT_TORUS_PENDING_BUDGET) &&
           ((ep = torus_list_pop(&iface->waiting, uct_torus_ep_t, waiting)) !=
            NULL)) {
        if ((!only_async || uct_torus_ep_pending_is_async(ep)) &&
            uct_torus_ep_has_resources(ep)) {
            count += uct_torus_ep_dispatch(iface, ep, &stalled);
        } else if (!(ep->gate & UCT_TORUS_EP_FAILED)) {
            torus_list_join(&stalled, &ep->waiting);
        }
    }

    /* Those that had to wait go first next time */
    ucs_list_splice_tail(&stalled, &iface->waiting);
    torus_list_take(&iface->waiting, &stalled);
    return count;
}
