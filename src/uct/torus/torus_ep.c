/**
 * Copyright (c) 2027, the ucx-torus authors.
 * SPDX-License-Identifier: BSD-3-Clause
 */

#include "torus_ep.h"
#include "torus_op.h"

#include <unistd.h>


static UCS_CLASS_INIT_FUNC(uct_torus_ep_t, const uct_ep_params_t *params)
{
    uct_torus_iface_t *iface                   = uct_torus_iface(params->iface);
    const uct_torus_device_addr_t *device_addr = (const void *)params->dev_addr;
    const uct_torus_iface_addr_t *addr = (const void *)params->iface_addr;
    ucs_status_t status;

    UCT_TORUS_CHECK(ucs_test_all_flags(params->field_mask,
                                       UCT_EP_PARAM_FIELD_DEV_ADDR |
                                               UCT_EP_PARAM_FIELD_IFACE_ADDR) &&
                            (device_addr != NULL) && (addr != NULL),
                    "a torus endpoint needs a device and an interface address");
    if (device_addr->domain != iface->device_addr.domain) {
        return UCS_ERR_UNREACHABLE;
    }

    memset(self, 0, sizeof(*self));
    UCS_CLASS_CALL_SUPER_INIT(uct_base_ep_t, &iface->super);
    ucs_queue_head_init(&self->pending);

    uct_torus_iface_lock(iface);
    status = uct_torus_peer_get(iface, addr->token, addr->place, &self->peer);
    if (status == UCS_OK) {
        self->id         = iface->next_ep_id++;
        self->refused_at = iface->client.polls - 1;
        torus_list_join(&self->peer->eps, &self->peer_link);
    }
    uct_torus_iface_unlock(iface);

    return status;
}

/* Makes it unusable, and finishes with all that it had under way. */
static void uct_torus_ep_cancel(uct_torus_ep_t *ep)
{
    if (ep->status == UCS_OK) {
        ep->status = UCS_ERR_CANCELED;
    }

    ep->gate |= UCT_TORUS_EP_FAILED | UCT_TORUS_EP_REPORTED;
    torus_list_leave(&ep->failed);
    uct_torus_ops_cancel(ep, UCS_ERR_CANCELED);
}

static UCS_CLASS_CLEANUP_FUNC(uct_torus_ep_t)
{
    uct_torus_iface_t *iface = self->peer->iface;

    uct_torus_iface_lock(iface);
    uct_torus_ep_cancel(self);
    if (!ucs_queue_is_empty(&self->pending)) {
        ucs_warn("torus endpoint %p was destroyed with pending requests", self);
    }

    if (iface->dispatching == self) {
        iface->dispatching = NULL;
    }

    torus_list_leave(&self->waiting);
    torus_list_leave(&self->peer_link);
    uct_torus_peer_put(self->peer);
    uct_torus_iface_unlock(iface);
}

UCS_CLASS_DEFINE(uct_torus_ep_t, uct_base_ep_t);
UCS_CLASS_DEFINE_NEW_FUNC(uct_torus_ep_t, uct_ep_t, const uct_ep_params_t *);
UCS_CLASS_DEFINE_DELETE_FUNC(uct_torus_ep_t, uct_ep_t);

ucs_status_t uct_torus_ep_refuse(uct_torus_ep_t *ep)
{
    UCS_STATS_UPDATE_COUNTER(ep->super.stats, UCT_EP_STAT_NO_RES, 1);
    ep->refused_at = atomic_load_explicit(&ep->peer->iface->client.polls,
                                          memory_order_relaxed);
    return UCS_ERR_NO_RESOURCE;
}

/* What holds for a flush as well as for a send. */
static ucs_status_t uct_torus_ep_check_turn(uct_torus_ep_t *ep)
{
    if (ep->gate & UCT_TORUS_EP_REPORTED) {
        return ep->status;
    }

    /* Until the user is told of a failure, it looks like a full queue */
    if ((ep->gate & UCT_TORUS_EP_FAILED) ||
        ((ep->gate & UCT_TORUS_EP_PENDING) &&
         (ep->peer->iface->dispatching != ep))) {
        return uct_torus_ep_refuse(ep);
    }

    return UCS_OK;
}

ucs_status_t uct_torus_ep_admit_slow(uct_torus_ep_t *ep, int mapped)
{
    ucs_status_t status    = uct_torus_ep_check_turn(ep);
    uct_torus_peer_t *peer = ep->peer;

    if (status != UCS_OK) {
        return status;
    }

    if (peer->end != TORUS_END_NONE) {
        uct_torus_ep_fail(ep, uct_torus_peer_status(peer));
    } else if (mapped && (peer->gate & UCT_TORUS_PEER_FENCE_MAPPED)) {
        uct_torus_op_flush(peer, NULL, NULL);
    } else if ((peer->gate & ~UCT_TORUS_PEER_FENCE_MAPPED) == 0) {
        return UCS_OK;
    }

    return uct_torus_ep_refuse(ep);
}

static void uct_torus_peer_fence(uct_torus_peer_t *peer)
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

    /* A peer is active for as long as it has requests */
    uct_torus_iface_lock(iface);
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

static ucs_status_t uct_torus_ep_start_flush(uct_torus_ep_t *ep,
                                             uct_completion_t *comp)
{
    ucs_status_t status = uct_torus_ep_check_turn(ep);

    if ((status != UCS_OK) ||
        ((ep->op_count == 0) && (ep->peer->request_count == 0) &&
         !torus_list_is_linked(&ep->peer->dirty))) {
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
    } else {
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

    busy = (iface->op_count > 0) || !ucs_list_is_empty(&iface->dirty);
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

ucs_status_t uct_torus_ep_check(uct_ep_h tl_ep, unsigned flags,
                                uct_completion_t *comp)
{
    uct_torus_iface_t *iface = uct_torus_iface(tl_ep->iface);
    uct_torus_ep_t *ep       = uct_torus_ep(tl_ep);

    UCT_TORUS_CHECK(comp == NULL, "Unsupported completion on ep_check");
    UCT_TORUS_CHECK(flags == 0, "Unsupported flags: %x", flags);

    uct_torus_iface_lock(iface);
    ep->checked = 1;
    if (ep->peer->end == TORUS_END_NONE) {
        iface->device->peer_check(ep->peer);
    } else {
        uct_torus_ep_fail(ep, uct_torus_peer_status(ep->peer));
    }
    uct_torus_iface_unlock(iface);

    return UCS_OK;
}

void uct_torus_ep_fail(uct_torus_ep_t *ep, ucs_status_t status)
{
    if (!(ep->gate & UCT_TORUS_EP_FAILED)) {
        ep->gate |= UCT_TORUS_EP_FAILED;
        ep->status = status;
        torus_list_join(&ep->peer->iface->failed, &ep->failed);
        uct_torus_iface_wake(ep->peer->iface);
    }
}

void uct_torus_ep_on_fault(uct_torus_peer_t *peer, uint32_t id)
{
    uct_torus_ep_t *ep;

    ucs_list_for_each(ep, &peer->eps, peer_link) {
        if (ep->id == id) {
            uct_torus_ep_fail(ep, UCS_ERR_INVALID_ADDR);
        }
    }
}

static void uct_torus_ep_report(uct_torus_iface_t *iface, uct_torus_ep_t *ep)
{
    UCS_STRING_BUFFER_ONSTACK(route, 3 * UCT_TORUS_NODE_NAME_MAX);
    const char *cause = uct_torus_peer_cause(ep->peer);
    int left          = ep->peer->end == TORUS_END_LEFT;
    ucs_status_t handled;

    ep->gate |= UCT_TORUS_EP_REPORTED;
    iface->device->peer_describe(ep->peer, &route);

    /* The handler may destroy the endpoint */
    uct_torus_iface_unlock(iface);
    handled = uct_iface_handle_ep_err(&iface->super.super, &ep->super.super,
                                      ep->status);
    if ((handled == UCS_OK) || left) {
        ucs_log(iface->super.config.failure_level, "torus: %s: %s",
                ucs_string_buffer_cstr(&route), cause);
    } else {
        /* UCP would hide it, and a receive from that peer wait for ever */
        ucs_error("torus: %s: %s. Nothing handles this error, so the process "
                  "ends.",
                  ucs_string_buffer_cstr(&route), cause);
        ucs_log_flush();
        fflush(NULL);
        _exit(EXIT_FAILURE);
    }
    uct_torus_iface_lock(iface);
}

unsigned uct_torus_eps_report(uct_torus_iface_t *iface)
{
    unsigned count = 0;
    uct_torus_ep_t *ep;

    while ((ep = torus_list_pop(&iface->failed, uct_torus_ep_t, failed)) !=
           NULL) {
        uct_torus_ep_report(iface, ep);
        ++count;
    }

    return count;
}
