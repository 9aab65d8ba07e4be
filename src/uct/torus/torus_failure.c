/**
 * Copyright (c) 2027, the ucx-torus authors.
 * SPDX-License-Identifier: BSD-3-Clause
 */

/* How an endpoint fails, and how the user is told. */

#include "torus_ep.h"

#include <unistd.h>


static void uct_torus_ep_fail(uct_torus_ep_t *ep, ucs_status_t status,
                              const char *cause)
{
    if (!(ep->gate & UCT_TORUS_EP_FAILED)) {
        ep->gate |= UCT_TORUS_EP_FAILED;
        ep->status = status;
        ep->cause  = cause;
        torus_list_join(&ep->peer->iface->failed, &ep->failed);
        uct_torus_iface_wake(ep->peer->iface);
    }
}

void uct_torus_ep_fail_with_peer(uct_torus_ep_t *ep)
{
    uct_torus_ep_fail(ep, uct_torus_peer_status(ep->peer),
                      uct_torus_peer_cause(ep->peer));
}

void uct_torus_ep_fail_access(uct_torus_ep_t *ep)
{
    /* As on InfiniBand, whose statuses are those that UCP's users expect */
    uct_torus_ep_fail(ep, UCS_ERR_CONNECTION_RESET,
                      "the peer refused a remote access");
}

/* A user who has sent nothing counts on room for one message. As on a wire it
 * is lost, and the error follows. */
ucs_status_t uct_torus_ep_refuse_short(uct_torus_ep_t *ep, ucs_status_t status)
{
    uct_torus_iface_t *iface = ep->peer->iface;

    uct_torus_iface_lock(iface);
    if ((ep->gate == UCT_TORUS_EP_FAILED) && !ep->lost) {
        ep->lost = 1;
        status   = UCS_OK;
    }
    uct_torus_iface_unlock(iface);

    return status;
}

ucs_status_t uct_torus_ep_invalidate(uct_ep_h tl_ep,
                                     uct_torus_invalidate_params_t params)
{
    uct_torus_iface_t *iface = uct_torus_iface(tl_ep->iface);

    uct_torus_iface_lock(iface);
    uct_torus_ep_fail(uct_torus_ep(tl_ep), UCS_ERR_CANCELED,
                      "the endpoint was invalidated");
    uct_torus_iface_unlock(iface);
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
        uct_torus_ep_fail_with_peer(ep);
    }
    uct_torus_iface_unlock(iface);

    return UCS_OK;
}

void uct_torus_ep_on_fault(uct_torus_peer_t *peer, uint32_t id)
{
    uct_torus_ep_t *ep;

    ucs_list_for_each(ep, &peer->eps, peer_link) {
        if (ep->id == id) {
            uct_torus_ep_fail_access(ep);
        }
    }
}

static void uct_torus_ep_report(uct_torus_iface_t *iface, uct_torus_ep_t *ep)
{
    UCS_STRING_BUFFER_ONSTACK(route, 3 * UCT_TORUS_NODE_NAME_MAX);
    const char *cause   = ep->cause;
    ucs_status_t status = ep->status;
    int left            = ep->peer->end == TORUS_END_LEFT;
    ucs_status_t handled;

    ep->gate |= UCT_TORUS_EP_REPORTED;
    iface->device->peer_describe(ep->peer, &route);

    /* The handler may destroy the endpoint */
    uct_torus_iface_unlock(iface);
    handled = uct_iface_handle_ep_err(&iface->super.super, &ep->super.super,
                                      status);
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
