/**
 * Copyright (c) 2027, the ucx-torus authors.
 * SPDX-License-Identifier: BSD-3-Clause
 */

#include "torus_ep.h"
#include "torus_op.h"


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

void uct_torus_ep_cancel(uct_torus_ep_t *ep)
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

ucs_status_t uct_torus_ep_check_turn(uct_torus_ep_t *ep)
{
    if (ep->gate & UCT_TORUS_EP_REPORTED) {
        return ep->status;
    }

    /* Until the user is told of a failure, it looks like a full queue */
    if ((ep->gate & UCT_TORUS_EP_FAILED) ||
        ((ep->gate & UCT_TORUS_EP_PENDING) &&
         !uct_torus_ep_is_dispatching(ep))) {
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
        uct_torus_ep_fail_with_peer(ep);
    } else if (mapped && (peer->gate & UCT_TORUS_PEER_FENCE_MAPPED)) {
        uct_torus_op_flush(peer, NULL, NULL);
    } else if ((peer->gate & ~UCT_TORUS_PEER_FENCE_MAPPED) == 0) {
        return UCS_OK;
    }

    return uct_torus_ep_refuse(ep);
}
