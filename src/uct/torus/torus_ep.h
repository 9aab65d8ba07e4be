/**
 * Copyright (c) 2027, the ucx-torus authors.
 * SPDX-License-Identifier: BSD-3-Clause
 */

#ifndef UCT_TORUS_EP_H_
#define UCT_TORUS_EP_H_

#include "torus_peer.h"

/* Reasons why a send must take the slow path. */
enum {
    UCT_TORUS_EP_PENDING  = UCS_BIT(0), /* It has pending requests */
    UCT_TORUS_EP_FAILED   = UCS_BIT(1),
    UCT_TORUS_EP_REPORTED = UCS_BIT(2) /* And the user knows it */
};


struct uct_torus_ep {
    uct_base_ep_t super;
    uct_torus_peer_t *peer;
    unsigned gate;
    unsigned op_count;
    unsigned refused_at; /* The poll count when a send was last refused */
    uint32_t id;
    ucs_status_t status;
    const char *cause; /* Of its failure, in words */
    uint8_t checked;   /* The user watches it: even an orderly end is news */
    uint8_t lost;      /* A message was accepted after it failed */
    ucs_queue_head_t pending;
    ucs_list_link_t waiting;
    ucs_list_link_t failed;
    ucs_list_link_t peer_link;
};


UCS_CLASS_DECLARE_NEW_FUNC(uct_torus_ep_t, uct_ep_t, const uct_ep_params_t *);
UCS_CLASS_DECLARE_DELETE_FUNC(uct_torus_ep_t, uct_ep_t);

ucs_status_t uct_torus_ep_pending_add(uct_ep_h tl_ep, uct_pending_req_t *req,
                                      unsigned flags);

void uct_torus_ep_pending_purge(uct_ep_h tl_ep,
                                uct_pending_purge_callback_t callback,
                                void *arg);

ucs_status_t uct_torus_ep_flush(uct_ep_h tl_ep, unsigned flags,
                                uct_completion_t *comp);

ucs_status_t uct_torus_ep_fence(uct_ep_h tl_ep, unsigned flags);

ucs_status_t uct_torus_ep_check(uct_ep_h tl_ep, unsigned flags,
                                uct_completion_t *comp);

ucs_status_t uct_torus_ep_invalidate(uct_ep_h tl_ep,
                                     uct_torus_invalidate_params_t params);

ucs_status_t uct_torus_iface_flush(uct_iface_h tl_iface, unsigned flags,
                                   uct_completion_t *comp);

ucs_status_t uct_torus_iface_fence(uct_iface_h tl_iface, unsigned flags);

/* What a short message that was refused returns. */
ucs_status_t uct_torus_ep_refuse_short(uct_torus_ep_t *ep, ucs_status_t status);

/* The rest are called with the interface's lock held. */

/* Whether the longest record would be accepted, but for pending requests. */
int uct_torus_ep_has_resources(uct_torus_ep_t *ep);

/* Whether its first pending request may run without the application. */
int uct_torus_ep_pending_is_async(uct_torus_ep_t *ep);

/* Runs pending requests in turn, or only those that are async. Returns how many
 * made progress. */
unsigned uct_torus_eps_dispatch(uct_torus_iface_t *iface, int only_async);

/* Has a fence take effect after the requests that are pending now. */
void uct_torus_ep_pending_fence(uct_torus_ep_t *ep);

/* Holds back what could overtake the operations that the peer has been sent. */
void uct_torus_peer_fence(uct_torus_peer_t *peer);

/* Whether the caller is one of its pending requests. */
int uct_torus_ep_is_dispatching(const uct_torus_ep_t *ep);

/* Makes it unusable, and finishes with all that it had under way. */
void uct_torus_ep_cancel(uct_torus_ep_t *ep);

/* Fails it, once, because its peer has ended. The user is told in a later
 * progress. */
void uct_torus_ep_fail_with_peer(uct_torus_ep_t *ep);

/* The same, because the peer refused an access that has no completion. */
void uct_torus_ep_fail_access(uct_torus_ep_t *ep);

/* The peer refused a put or an atomic from the endpoint with this id. */
void uct_torus_ep_on_fault(uct_torus_peer_t *peer, uint32_t id);

/* Tells the user of failures; returns how many. */
unsigned uct_torus_eps_report(uct_torus_iface_t *iface);

/* Notes that a send found no room, and returns UCS_ERR_NO_RESOURCE. */
ucs_status_t uct_torus_ep_refuse(uct_torus_ep_t *ep);

/* What holds for a flush as well as for a send. */
ucs_status_t uct_torus_ep_check_turn(uct_torus_ep_t *ep);

ucs_status_t uct_torus_ep_admit_slow(uct_torus_ep_t *ep, int mapped);

static UCS_F_ALWAYS_INLINE uct_torus_ep_t *uct_torus_ep(uct_ep_h tl_ep)
{
    return ucs_derived_of(tl_ep, uct_torus_ep_t);
}

/* Whether an operation may start now, by a record or on mapped memory. */
static UCS_F_ALWAYS_INLINE ucs_status_t uct_torus_ep_admit(uct_torus_ep_t *ep,
                                                           int mapped)
{
    return ucs_likely((ep->gate | ep->peer->gate) == 0)
                   ? UCS_OK
                   : uct_torus_ep_admit_slow(ep, mapped);
}

/* Admits an operation and reserves its record. */
static UCS_F_ALWAYS_INLINE ucs_status_t
uct_torus_ep_reserve(uct_torus_iface_t *iface, uct_torus_ep_t *ep,
                     size_t length, void **payload_p)
{
    ucs_status_t status = uct_torus_ep_admit(ep, 0);

    if (ucs_unlikely(status != UCS_OK)) {
        return status;
    }

    *payload_p = uct_torus_peer_reserve(iface, ep->peer, length);
    if (ucs_unlikely(*payload_p == NULL)) {
        uct_torus_ep_refuse(ep);
        return UCS_ERR_NO_RESOURCE;
    }

    return UCS_OK;
}

static UCS_F_ALWAYS_INLINE void
uct_torus_ep_commit(uct_torus_iface_t *iface, uct_torus_ep_t *ep, unsigned kind,
                    size_t length)
{
    uct_torus_peer_t *peer = ep->peer;

    peer->user_end = uct_torus_peer_commit(iface, peer, kind, length);
}

/* These hold in every build, unlike UCT's own: the buffers are finite. */
#define UCT_TORUS_CHECK(_condition, _format, ...) \
    if (ucs_unlikely(!(_condition))) { \
        ucs_error(_format, ##__VA_ARGS__); \
        return UCS_ERR_INVALID_PARAM; \
    }

#define UCT_TORUS_CHECK_LENGTH(_length, _max, _name) \
    UCT_TORUS_CHECK((size_t)(_length) <= (size_t)(_max), \
                    "Invalid %s length: %zu (expected: <= %zu)", _name, \
                    (size_t)(_length), (size_t)(_max))

#define UCT_TORUS_CHECK_IOV(_iovcnt, _name) \
    UCT_TORUS_CHECK((_iovcnt) <= UCT_TORUS_MAX_IOV, \
                    "iovcnt(%zu) should be limited by %d in %s", _iovcnt, \
                    UCT_TORUS_MAX_IOV, _name)

#endif
